"""Save what Google gives as a file of the run."""

import mimetypes
import re

from sabar.sdk import ActionContext, FileRef

_BYTES = "application/octet-stream"
_TYPE = re.compile(r"[a-z0-9.+-]{1,100}/[a-z0-9.+-]{1,100}(; charset=[a-z0-9_-]{1,40})?")


async def save(world: ActionContext, name: str, content_type: str, content: bytes) -> FileRef:
    return await world.files.save(*described(name, content_type), content)


def described(name: str, content_type: str) -> tuple[str, str]:
    """Both the name and the type are a stranger's text. In Drive, a name may hold a slash."""
    name = re.sub(r"[/\\\x00-\x1f\x7f-\x9f\ud800-\udfff]", "-", name)[-200:].strip() or "file"
    if content_type == _BYTES or not _TYPE.fullmatch(content_type):
        content_type = mimetypes.guess_type(name)[0] or _BYTES
    elif "." not in name:
        name += mimetypes.guess_extension(content_type.partition(";")[0]) or ""
    return name, content_type
