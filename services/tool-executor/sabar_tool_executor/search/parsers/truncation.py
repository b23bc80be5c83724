"""Refuse a text whose format shows that its end is missing, as after a broken download."""

import re
from pathlib import PurePosixPath
from xml.parsers import expat

from sabar_tool_executor.search.parsers.passages import Unreadable

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".geojson", ".ipynb")
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]++|\\.)*+"?|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_XML_ENDS_EARLY = (
    expat.errors.XML_ERROR_NO_ELEMENTS,
    expat.errors.XML_ERROR_UNCLOSED_TOKEN,
    expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
)


def refuse_truncated(text: str, name: str, media_type: str) -> None:
    suffix, start = PurePosixPath(name).suffix.lower(), text.lstrip()[:1]
    is_json = suffix in _JSON_SUFFIXES or media_type == "application/json"
    if (is_json and start in ("{", "[") and _json_is_open(text)) or (
        suffix == ".xml" and start == "<" and _xml_is_open(text)
    ):
        raise Unreadable("Its end is missing. Download or export it again")


def _json_is_open(text: str) -> bool:
    """Counts brackets: a parser would also refuse whole files with comments or several values."""
    bare = _STRING_OR_COMMENT.sub("", text)
    return bare.count("{") + bare.count("[") > bare.count("}") + bare.count("]")


def _xml_is_open(text: str) -> bool:
    try:
        expat.ParserCreate("utf-8").Parse(text.encode(errors="replace"), True)
    except expat.ExpatError as error:
        return expat.errors.messages[error.code] in _XML_ENDS_EARLY
    return False
