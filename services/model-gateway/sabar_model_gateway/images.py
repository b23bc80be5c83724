"""Read the stored images that a request refers to, and store those that a model draws."""

from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from secrets import token_hex

from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.messages import Command
from sabar.contracts.transcript import ImagePart, ModelRequest, UserMessage, UserPart
from sabar.contracts.values import FileRef
from sabar.runtime.storage.blobs import Blobs, File
from sabar_model_gateway.stored_files import as_base64

_MOST_TOOL_IMAGES = 10
_TOOL_IMAGE_BYTES = 12 * 1024 * 1024
"""In all, before base64."""


SaveFile = Callable[[Command, File], Awaitable[FileRef]]


class Images:
    def __init__(self, blobs: Blobs, limits: Limits, save_file: SaveFile) -> None:
        self._blobs = blobs
        self._limits = limits
        self._save_file = save_file

    async def save(self, command: Command, media_type: str, content: bytes) -> FileRef:
        name = f"image-{token_hex(3)}.{media_type.removeprefix('image/')}"
        return await self._save_file(command, File(content, name, media_type))

    async def with_tool_images(
        self, request: ModelRequest, org: str, types: Collection[str]
    ) -> ModelRequest:
        """Load the tools' latest images of these types. A result's text counts those left out."""
        messages, room, places = list(request.messages), _TOOL_IMAGE_BYTES, _places(request)
        for index, message in reversed(list(enumerate(messages))):
            if not (message.role == "tool" and message.images):
                continue
            shown = []
            for image in message.images:
                media_type = image.media_type.partition(";")[0].strip().lower()
                if not (places and image.file and media_type in types):
                    continue
                with suppress(SabarError):
                    if (size := (await self._blobs.describe(org, image.file)).size) <= room:
                        shown.append(await self._loaded(image, org))
                        room, places = room - size, places - 1
            unseen = len(message.images) - len(shown)
            notice = (
                f"\n[Images of this result that you cannot be shown: {unseen}]" if unseen else ""
            )
            messages[index] = message.model_copy(
                update={"text": message.text + notice, "images": tuple(shown)}
            )
        return request.model_copy(update={"messages": tuple(messages)})

    async def with_image_data(self, request: ModelRequest, org: str) -> ModelRequest:
        """Load the stored images of the user's messages."""
        if not request.images:
            return request
        messages = [
            UserMessage(parts=tuple([await self._loaded(part, org) for part in message.parts]))
            if message.role == "user" and any(not each.data for each in message.images)
            else message
            for message in request.messages
        ]
        return request.model_copy(update={"messages": tuple(messages)})

    async def _loaded(self, part: UserPart, org: str) -> UserPart:
        if not isinstance(part, ImagePart) or part.data:
            return part
        try:
            stored = await self._blobs.open(org, part.file or "", "file")
        except SabarError:
            message = f"There is no file '{part.file}' to show the model. Upload the image again"
            raise SabarError("image_not_found", message) from None
        file = stored.about
        if file.size > self._limits.max_value_bytes:
            raise self._limits.exceeded("max_value_bytes", f"The image '{file.name or part.file}'")
        media_type = file.content_type.partition(";")[0].strip().lower()
        return ImagePart(media_type=media_type, data=await as_base64(stored))


def _places(request: ModelRequest) -> int:
    """How many tools' images to show. Old ones go in batches, as each drop loses the cache."""
    shown = latest = 0
    for message in request.messages:
        if message.role == "tool":
            shown, latest = shown + len(message.images), latest + len(message.images)
            if shown > _MOST_TOOL_IMAGES:
                shown = min(max(latest, _MOST_TOOL_IMAGES // 2), _MOST_TOOL_IMAGES)
        else:
            latest = 0
    return shown
