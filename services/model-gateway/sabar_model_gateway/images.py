"""Reading the stored images that a request refers to, and storing those that a model draws."""

from base64 import b64encode
from collections.abc import Collection
from contextlib import suppress
from secrets import token_hex

from sabar.contracts.failures import SabarError
from sabar.contracts.messages import Command
from sabar.contracts.transcript import ImagePart, ModelRequest, TextPart, ToolMessage, UserMessage
from sabar.contracts.values import FileRef
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.runs.files import save_file
from sabar.runtime.storage.blobs import File

_MOST_TOOL_IMAGES = 10
_TOOL_IMAGE_BYTES = 12 * 1024 * 1024
"""In all, before base64."""


async def save_image(
    platform: Platform, command: Command, media_type: str, content: bytes
) -> FileRef:
    name = f"image-{token_hex(3)}.{media_type.removeprefix('image/')}"
    return await save_file(platform, command, File(content, name, media_type))


async def with_tool_images(
    request: ModelRequest, org: str, platform: Platform, types: Collection[str]
) -> ModelRequest:
    """The latest images of these types are read. For the others, the result's text says so."""
    messages, room, places = list(request.messages), _TOOL_IMAGE_BYTES, _MOST_TOOL_IMAGES
    for index, message in reversed(list(enumerate(messages))):
        if not (isinstance(message, ToolMessage) and message.images):
            continue
        shown = []
        for image in message.images:
            media_type = image.media_type.partition(";")[0].strip().lower()
            if not (places and image.file and media_type in types):
                continue
            with suppress(SabarError):
                if (size := (await platform.blobs.describe(org, image.file)).size) <= room:
                    shown.append(await _loaded(image, org, platform))
                    room, places = room - size, places - 1
        unseen = len(message.images) - len(shown)
        notice = f"\n[Images of this result that you cannot be shown: {unseen}]" if unseen else ""
        messages[index] = message.model_copy(
            update={"text": message.text + notice, "images": tuple(shown)}
        )
    return request.model_copy(update={"messages": tuple(messages)})


async def with_image_data(request: ModelRequest, org: str, platform: Platform) -> ModelRequest:
    if not request.images:
        return request
    messages = [
        UserMessage(parts=tuple([await _loaded(part, org, platform) for part in message.parts]))
        if isinstance(message, UserMessage)
        else message
        for message in request.messages
    ]
    return request.model_copy(update={"messages": tuple(messages)})


async def _loaded(part: TextPart | ImagePart, org: str, platform: Platform) -> TextPart | ImagePart:
    if isinstance(part, TextPart) or part.data:
        return part
    try:
        file = await platform.blobs.get(org, part.file or "", "file")
    except SabarError:
        message = f"There is no file '{part.file}' to show the model. Upload the image again"
        raise SabarError("image_not_found", message) from None
    if len(file.content) > platform.settings.max_value_bytes:
        raise platform.settings.exceeded("max_value_bytes", f"The image '{file.name or part.file}'")
    media_type = file.content_type.partition(";")[0].strip().lower()
    return ImagePart(media_type=media_type, data=b64encode(file.content).decode())
