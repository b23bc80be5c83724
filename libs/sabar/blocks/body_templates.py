"""Fill placeholders into a URL or a text body, escaping each value for the format."""

import html
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Literal
from urllib.parse import quote, quote_plus

from pydantic_core import from_json, to_json

from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.media_types import FORM, MediaType, media_type
from sabar.contracts.values import as_text

Escape = Literal["json", "xml", "html", "form", "none"]

_JSON_SIGNS = re.compile(r'\\.|"', re.DOTALL)
_IN_A_NUMBER = re.compile("[0-9.][0-9]*")
_XML_SIGNS = re.compile(r"<!\[CDATA\[|\]\]>|[<>]")
_XML_DOCUMENT = re.compile(r"\s*(<\?xml\s|<([\w:.-]++)[\s>].*</\2>\s*\Z)", re.DOTALL)
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_IN_XML_TEXT = {ord("\r"): "&#13;"}
_IN_XML_TAG = {ord(sign): f"&#{ord(sign)};" for sign in "\r\n\t"}


def declared_type(headers: Json) -> MediaType:
    named = headers.items() if isinstance(headers, dict) else ()
    found = (as_text(value) for name, value in named if name.lower() == "content-type")
    return media_type(next(found, None))


def fill_body(
    around: Sequence[str], values: Sequence[Json], settings: Mapping[str, Json], is_whole: bool
) -> str:
    """Put the values between the author's texts, escaped for the body's type."""
    if not is_whole:
        return fill_field(around, values, settings, is_whole)
    escape = _chosen(settings) or _escape_for(declared_type(settings.get("headers")), around)
    if not (any(around[1:-1]) or (around[0] + around[-1]).strip()):  # It is the whole document.
        text = "".join(map(as_text, values))
        is_words = text.lstrip("\ufeff \t\r\n")[:1] not in ("{", "[", "") and not _is_json(text)
        text = to_json(text).decode() if escape == "json" and is_words else text
        return around[0] + text + around[-1]
    text = _joined(around, _ESCAPERS.get(escape, _as_they_are)(around, values))
    if escape != "json" or _is_json(text):
        return text
    if _is_json("1".join(around)):
        message = "With its values, the body is not JSON. To paste them as they are: `escape: none`"
        raise SabarError("invalid_body", message)
    # The author's text leaves room for a piece of JSON, as in `{"a": 1, {state.more}}`.
    spliced = _joined(around, _in_json(around, values, splices=True))
    return spliced if _is_json(spliced) else text


def fill_field(
    around: Sequence[str], values: Sequence[Json], settings: Mapping[str, Json], is_whole: bool
) -> str:
    """Fill in a text inside a map. The map's encoder escapes it, unless the text is itself JSON."""
    escapes = _chosen(settings) != "none" and spells_json(around)
    return _joined(around, (_in_json if escapes else _as_they_are)(around, values))


def fill_url(
    around: Sequence[str], values: Sequence[Json], settings: Mapping[str, Json], is_whole: bool
) -> str:
    """Percent-encode each value, unless it is the whole URL."""
    if list(around) == ["", ""]:
        return as_text(values[0])
    method = str(settings.get("method")).strip().upper()
    if method in ("DELETE", "PUT", "PATCH"):
        # Without its id, `/clients/{input.id}` would name all the clients.
        marked = _joined(around, ("\0" if value in ("", None) else "x" for value in values))
        if marked.partition("?")[0].rstrip("/").endswith("/\0"):
            message = f"The value that ends the URL's path is empty, so this {method} is not sent"
            raise SabarError("invalid_url", message)
    return _joined(around, (quote(as_text(value), safe="") for value in values))


def spells_json(around: Sequence[str]) -> bool:
    """True if these texts make a JSON map or list, once values stand between them."""
    sample = "1".join(around).strip()
    # Without a quote, "[{input.level}]" is more likely a label than a list.
    return sample[:1] in ("{", "[") and '"' in sample and _is_json(sample)


def _chosen(settings: Mapping[str, Json]) -> str:
    return str(settings.get("escape") or "").strip().lower()


def _escape_for(media: MediaType, around: Sequence[str]) -> Escape:
    if media.is_json or media.is_json_lines or (not media.kind and spells_json(around)):
        return "json"
    if media.is_xml or (not media.kind and _XML_DOCUMENT.match("1".join(around))):
        return "xml"
    return "html" if media.kind == "text/html" else "form" if media.kind == FORM else "none"


def _joined(around: Sequence[str], values: Iterator[str]) -> str:
    return "".join(chain(*zip(around, (*values, ""), strict=True)))


def _is_json(text: str) -> bool:
    try:
        from_json(text, allow_inf_nan=False)
    except ValueError:
        return False
    return True


def _as_they_are(around: Sequence[str], values: Sequence[Json]) -> Iterator[str]:
    return map(as_text, values)


def _in_json(
    around: Sequence[str], values: Sequence[Json], *, splices: bool = False
) -> Iterator[str]:
    quoted = False
    for before, value, after in zip(around, values, around[1:], strict=False):
        quoted ^= _JSON_SIGNS.findall(before).count('"') % 2 == 1
        text = as_text(value)
        if quoted:
            yield to_json(text).decode()[1:-1]
            continue
        # Text that is one JSON value, or all the items of its list, cannot reach beyond its place.
        fills_a_list = before.rstrip().endswith("[") and after.lstrip().startswith("]")
        ends_a_number = _IN_A_NUMBER.fullmatch(before[-1:] + text)
        fits = splices or ends_a_number or _is_json(f"[{text}]" if fills_a_list else text)
        yield text if fits else to_json(text).decode()


def _in_xml(around: Sequence[str], values: Sequence[Json]) -> Iterator[str]:
    last = ">"
    for before, text in zip(around, map(as_text, values), strict=False):
        for sign in _XML_SIGNS.findall(before):
            last = sign if last != "<![CDATA[" or sign == "]]>" else last
        if found := _NOT_IN_XML.search(text):
            message = f"A value holds the character U+{ord(found[0]):04X}, which XML cannot carry"
            raise SabarError("invalid_body", message)
        if last == "<![CDATA[":
            # A new section begins wherever "]]>" could form, also with the author's text.
            yield re.sub(r"(?<=\]\])(?=>)|(?<=\])\Z|\A(?=\]?>|\Z)", "]]><![CDATA[", text)
        else:
            yield html.escape(text).translate(_IN_XML_TAG if last == "<" else _IN_XML_TEXT)


_ESCAPERS: dict[str, Callable[[Sequence[str], Sequence[Json]], Iterator[str]]] = {
    "json": _in_json,
    "xml": _in_xml,
    "html": lambda _, values: (html.escape(as_text(value)) for value in values),
    "form": lambda _, values: (quote_plus(as_text(value)) for value in values),
}
