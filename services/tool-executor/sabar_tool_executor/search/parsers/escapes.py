"""Decode JSON's escapes, entities, quoted-printable and base64."""

import binascii
import html
import json
import re
from contextlib import suppress
from html.entities import html5

from sabar.runtime.formats.text import decode_text
from sabar_tool_executor.search.parsers.legibility import is_binary
from sabar_tool_executor.search.parsers.notes import ParseNotes

_JSON_STRING = re.compile(r'"(?:[^"\\\n]++|\\.)*+("?)')
_UNICODE_ESCAPES = re.compile(r"(?:\\{1,2}u[0-9a-fA-F]{4})++")
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|(\w{1,32}));")
_QUOTED_BYTES = re.compile(r"(?:=[0-9A-F]{2})++")
_SURELY_QUOTED = re.compile(r"(?:=[0-9A-F]{2}){2,}+|=3D|=(?:20|09)$")
_DATA_URL = re.compile(
    r"data:([\w.+/-]{0,100})(?:;[\w=.-]{1,50}){0,3};base64,([\w+/]*+=*+)", re.ASCII
)
_BASE64 = re.compile(r"(?<![\w+/-])[A-Za-z0-9+/_-]{40,}+={0,2}")
_LONGEST_KEY = 160
"""Up to this, a run that holds no words may be a key or a hash that someone searches for."""
_HEX = re.compile(r"(?:[0-9a-fA-F]{2})+")
_MEDIA = ("image/", "font/", "audio/", "video/")
_WORD_LIKE = re.compile("[a-z]{4,}")
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f]")


def json_unescaped(line: str) -> str:
    """A line of JSON, with each string as it reads. JSON within a string is unescaped too."""

    def read(string: re.Match[str]) -> str:
        with suppress(ValueError):
            if string[1] and "\\" in string[0]:
                text = json.loads(string[0], strict=False)
                inner = json_unescaped(text) if text.startswith(("{", "[")) else text
                return f'"{inner}"'
        return string[0]

    return _JSON_STRING.sub(read, line) if "\\" in line else line


def unicode_unescaped(text: str) -> str:
    r"""With `\u00e9` as `é`, the way logs, YAML and Java's properties write it."""
    return _UNICODE_ESCAPES.sub(
        lambda run: json.loads('"' + run[0].replace("\\\\", "\\") + '"'), text
    )


def entities_decoded(text: str, declared: dict[str, str] | None = None) -> str:
    """Unlike `html.unescape`, it leaves the `&copy=1` of a URL."""

    def read(entity: re.Match[str]) -> str:
        if declared and entity[1] in declared:
            return entities_decoded(declared[entity[1]])
        return html.unescape(entity[0]) if not entity[1] or f"{entity[1]};" in html5 else entity[0]

    return _ENTITY.sub(read, text)


def unquoted_printable(line: str) -> str:
    """Decode a line's `=C3=A9`. Unless it names the encoding, the `=42` of `id=42` stays."""
    quoted = _QUOTED_BYTES if "ENCODING=QUOTED-PRINTABLE" in line else _SURELY_QUOTED
    return quoted.sub(lambda run: decode_text(binascii.a2b_qp(run[0])), line)


def looks_like_base64(text: str) -> bool:
    """Unlike a long path, a gene's sequence or a ruled line, it mixes both cases at random."""
    sample = text[:1000]
    upper, lower = sum(map(str.isupper, sample)), sum(map(str.islower, sample))
    in_words = sum(map(len, _WORD_LIKE.findall(sample)))
    return min(upper * 5, lower * 20) > len(sample) and in_words * 3 < len(sample)


def base64_bytes(text: str) -> bytes:
    standard = "".join(text.split()).rstrip("=").replace("-", "+").replace("_", "/")
    return binascii.a2b_base64(standard[: len(standard) - (len(standard) % 4 == 1)] + "==")


def without_blobs(text: str, remarks: ParseNotes) -> str:
    """With each `data:` URL and long run of base64 or hex as the text it holds, or left out."""

    def of_url(url: re.Match[str]) -> str:
        # No format's pictures are read, so these need no note.
        return "…" if url[1].startswith(_MEDIA) else held_text(base64_bytes(url[2]), remarks)

    def of_run(run: re.Match[str]) -> str:
        is_hex = _HEX.fullmatch(run[0]) and not run[0].isdecimal()
        token = run.string[max(0, run.start() - 2000) : run.start()].rpartition(" ")[2]
        if not (is_hex or looks_like_base64(run[0])) or "://" in token.rpartition('"')[2]:
            return run[0]
        content = bytes.fromhex(run[0]) if is_hex else base64_bytes(run[0])
        if len(run[0]) > _LONGEST_KEY:
            return held_text(content, remarks)
        return (content.count(b" ") > 2 and text_in(content)) or run[0]

    return _BASE64.sub(of_run, _DATA_URL.sub(of_url, text) if "data:" in text else text)


def text_in(content: bytes) -> str | None:
    """None if the bytes are not text."""
    text = decode_text(content)
    return None if is_binary(text) or _NOT_TEXT.search(text) or text.startswith("%PDF-") else text


def held_text(content: bytes, remarks: ParseNotes) -> str:
    if (text := text_in(content)) is None:
        remarks.note("It holds encoded data that is not text, such as a file, which was left out")
    return "…" if text is None else text
