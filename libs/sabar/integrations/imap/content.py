"""Take the text and the files out of a mail's MIME parts."""

import mimetypes
import re
from contextlib import suppress
from email import errors
from email.message import Message
from email.policy import compat32
from urllib.parse import unquote

from sabar.integrations.imap.headers import decoded, unlabelled_text
from sabar.sdk import Attachment, Limits, SabarError, codec_name, html_as_text

_MOST_FILES = 100
_LONGEST_TEXT = 1_000_000
_LARGEST_LOGO = 50_000
"""A larger image in the text is more likely a photo or a screenshot, which an agent should get."""
_SHOWN = re.compile(r"""cid:([^\s"'<>()\[\]]{1,300})""", re.I)
_IMAGE_MARK = re.compile(r"\[cid:[^\s\[\]]{1,300}\]", re.I)
_BYTES = "application/octet-stream"
_SIGNATURES = ("pkcs7-signature", "pgp-signature")
_PLAIN_TYPE = re.compile(r"[a-z0-9.+-]{1,100}/[a-z0-9.+_-]{1,120}")
# Mail programs name the first, and write the second.
_WIDER = {"iso8859-1": "cp1252", "gb2312": "gb18030", "euc_kr": "cp949", "shift_jis": "cp932"}
# Python's own table and not the machine's, so that replicas agree.
_TYPES = mimetypes.MimeTypes()


class Content:
    def __init__(self, message: Message, limits: Limits) -> None:
        self.files: list[Attachment] = []
        self.inline_images: list[Attachment] = []
        """Small images that the text shows, such as a signature's logo. They are not in `files`."""
        self.problems: list[str] = []
        """What could not be kept, in sentences."""
        self._limits = limits
        self._longest = min(_LONGEST_TEXT, limits.max_value_bytes // 16)
        self._pages: list[str] = []
        self._html_room = 2 * _LONGEST_TEXT
        self._kept: list[tuple[str, Attachment]] = []
        text = self._text_of(message)
        self._sort_files(text)
        self.text = self._shortened(_IMAGE_MARK.sub("", text).strip(), self._longest)
        self.html = "\n".join(self._pages)[: self._longest]
        self.problems = list(dict.fromkeys(self.problems))

    def _sort_files(self, text: str) -> None:
        shown = {unquote(each) for page in (text, *self._pages) for each in _SHOWN.findall(page)}
        for content_id, file in self._kept:
            is_small = file.content_type.startswith("image/") and len(file.content) <= _LARGEST_LOGO
            (self.inline_images if is_small and content_id in shown else self.files).append(file)

    def _text_of(self, part: Message) -> str:
        kind = part.get_content_type()
        if _has(part, errors.CloseBoundaryNotFoundDefect):
            self.problems.append("The mail ends too soon, so its last part may be cut short")
        if kind.startswith("multipart/") and part.is_multipart():
            return self._text_of_parts(part)
        # Without its boundary, a multipart is one text.
        is_text = kind in ("text/plain", "text/html") or kind.startswith("multipart/")
        name = _file_name(part)
        if name or not is_text or part.get_content_disposition() == "attachment":
            if not kind.endswith(_SIGNATURES):
                self._keep_file(part, name)
            return ""
        text = _decoded_text(part)
        if kind != "text/html":
            return text
        self._pages.append(text)
        text = self._shortened(text, self._html_room)
        self._html_room -= len(text)
        return html_as_text(text, quote="> ")

    def _text_of_parts(self, whole: Message) -> str:
        parts = [each for each in whole.get_payload() if isinstance(each, Message)]
        texts = [text for text in map(self._text_of, parts) if text.strip()]
        # Alternatives come plainest first.
        return "\n\n".join(texts[:1] if whole.get_content_subtype() == "alternative" else texts)

    def _shortened(self, text: str, longest: int) -> str:
        if len(text) > longest:
            self.problems.append("The mail's text is too long, so its end was left out")
        return text[:longest]

    def _keep_file(self, part: Message, name: str) -> None:
        kind = _file_type(part, name)
        name = name or "attachment" + (_TYPES.guess_extension(kind.partition(";")[0]) or "")
        try:
            content = _file_content(part)
            if len(content) > self._limits.max_file_bytes:
                raise self._limits.exceeded("max_file_bytes", f"The file '{name}'")
        except SabarError as error:
            self.problems.append(error.failure.message)
            return
        if _has(part, errors.InvalidBase64LengthDefect):
            self.problems.append(f"The file '{name}' is damaged, and was left out")
        elif len(self._kept) == _MOST_FILES:
            self.problems.append(f"Only the mail's first {_MOST_FILES} files were kept")
        else:
            content_id = str(part.get("Content-ID", "")).strip().strip("<>")
            self._kept.append((content_id, Attachment(name, kind, content)))


def _has(part: Message, defect: type[errors.MessageDefect]) -> bool:
    return any(isinstance(each, defect) for each in part.defects)


def _file_content(part: Message) -> bytes:
    content = part.get_payload(decode=True)
    if isinstance(content, bytes):
        return content
    policy = compat32.clone(linesep="\r\n", max_line_length=None)
    inner = (each for each in part.get_payload() or () if isinstance(each, Message))
    return b"".join(each.as_bytes(policy=policy) for each in inner)


def _codec(part: Message) -> str | None:
    with suppress(ValueError, TypeError):
        name = codec_name(part.get_content_charset())
        return None if name in (None, "ascii") else _WIDER.get(name or "", name)
    return None


def _decoded_text(part: Message) -> str:
    content, codec = _file_content(part), _codec(part)
    text = content.decode(codec, "replace") if codec else unlabelled_text(content)
    return re.sub(r"\r\n?", "\n", text).replace("\0", "").removeprefix("\ufeff")


def _file_name(part: Message) -> str:
    try:
        name = decoded(part.get_filename(""))
    except (ValueError, TypeError):
        return "attachment"
    return re.split(r"[/\\]", name)[-1][-255:].strip()


def _file_type(part: Message, name: str) -> str:
    kind = part.get_content_type()
    if kind == _BYTES or not _PLAIN_TYPE.fullmatch(kind):
        return _TYPES.types_map[True].get("." + name.rpartition(".")[2].lower(), _BYTES)
    codec = _codec(part) if kind.startswith("text/") else None
    return f"{kind}; charset={codec}" if codec not in (None, "utf-8") else kind
