"""Put each of Sabar's regular expressions into words, for validation messages."""

from collections.abc import Mapping
from typing import Any

from sabar.contracts.base import NAME_PATTERN

HEADER_NAME = r"^[!#$%&'*+.^_`|~0-9A-Za-z-]+$"

_HEADER = "should be a header's name, such as X-Api-Key, with no space, colon or accent"
_COUNTRY = "should be a country's two letters, such as SN or FR"
_ONE_LINE = "should be one line of text"
RULES: Mapping[str, str] = {
    NAME_PATTERN: "should hold only letters without accents, digits, dots, hyphens and "
    "underscores, with no space: at most 100, the first a letter or a digit",
    HEADER_NAME: _HEADER,
    r"^[A-Za-z0-9-]{1,100}$": _HEADER,
    r"^[\w.-]{1,100}$": "should hold only letters, digits, dots, hyphens and underscores, "
    "with no space: at most 100",
    r"^[\w~-][\w.~/-]*$": "should be a path such as orders/new, with no space or question mark, "
    "and no dot at its start",
    r"^[^\s@<>,;]+@[^\s@<>,;]+$": "should be one e-mail address, such as awa@example.com",
    r"^[^\x00-\x1f]+@[^\s]+$": "should be an e-mail address, alone or as Shop <shop@example.com>",
    r"^[A-Za-z]{2}$": _COUNTRY,
    r"^[A-Z]{2}$": "should be a country's two capital letters, such as SN or FR",
    r"^[a-z]{2,4}(-\w{2,4})*$": "should be a language's code, such as fr or en-GB",
    r"^(auto|\d{2,4}x\d{2,4})$": "should be auto, or a width and a height such as 1536x1024",
    r"^[^\x00-\x1f]*$": _ONE_LINE,
    r"^[^\x00-\x1f]+$": _ONE_LINE,
    r"^[\w@+][\w@+.:=-]{0,199}$": "should hold only letters, digits and the signs _ @ + . : = -, "
    "with no space: at most 200, the first not one of . : = -",
    r"^[A-Za-z][A-Za-z0-9_]{0,39}$": "should hold only letters without accents, digits and "
    "underscores: at most 40, the first a letter",
    r"^[A-Za-z0-9_-]{1,64}$": "should hold only letters without accents, digits, hyphens and "
    "underscores: at most 64",
    r"^([0-9]{1,9}\.[0-9]{1,9})?$": "should be the id of an event, such as 12.0",
    r"^\d{0,9}$": "should be the `next` of the previous page",
}


def message_of(problem: Mapping[str, Any]) -> str:
    """One of pydantic's errors, in words."""
    if problem["type"] != "string_pattern_mismatch":
        return str(problem["msg"]).removeprefix("Value error, ")
    pattern = problem["ctx"]["pattern"]
    return RULES.get(pattern) or f"is not written in the form that it must have (`/{pattern}/`)"
