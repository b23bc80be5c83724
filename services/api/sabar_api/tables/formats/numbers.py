"""Numbers, as people and spreadsheets write them."""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

Number = int | float

EXACT_DIGITS = 15
"""What a spreadsheet and a browser keep of a number. More digits than that are an identifier."""

_LONGEST = 400
_DIGIT = re.compile(r"\d")
_SPELLINGS = {
    mark: re.compile(
        rf"(?P<sign>[-\u2212]?)(?P<whole>0|[1-9]\d*|(?=\.\d)|[1-9]\d{{0,2}}"
        rf"(?P<group>[{other} \xa0\u202f'\u2019])\d{{3}}(?:(?P=group)\d{{3}})*)"
        rf"(?:[{mark}](?P<fraction>\d+))?(?P<power>[eE][-+]\d{{1,3}})?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
_LONG_INTEGER = re.compile(rf"-?[1-9]\d{{{EXACT_DIGITS},{_LONGEST}}}", re.ASCII)
_DOTTED = re.compile(r"\d{1,6}(?:\.\d{1,4})*", re.ASCII)
_FINAL_ZERO = re.compile(r"\d{1,6}\.\d{0,3}0", re.ASCII)
_LIKE_VERSION = re.compile(r"\d{1,3}\.[1-9]\d?0|20\d\d\.10", re.ASCII)
_LIKE_CENTS = re.compile(r"\d+\.[05-9]\d", re.ASCII)
_ADDRESS_OR_PHONE = re.compile(r"([12]\d\d\.){3}[12]\d\d|\d{3}( \d{3}){2,}")


def readings(text: str, *, grouped: bool = True) -> dict[str, Number]:
    """Give a text's value under each decimal mark that fits. `1,234` has two, and `007` none."""
    if len(text) > _LONGEST or _ADDRESS_OR_PHONE.fullmatch(text):
        return {}
    found = {mark: spelling.fullmatch(text) for mark, spelling in _SPELLINGS.items()}
    fitting = {
        mark: each for mark, each in found.items() if each and (grouped or not each["group"])
    }
    return {mark: value for mark, each in fitting.items() if (value := _value(each)) is not None}


def _value(found: re.Match[str]) -> Number | None:
    whole = found["whole"].replace(found["group"] or " ", "")
    sign, fraction, power = "-" * len(found["sign"]), found["fraction"] or "", found["power"] or ""
    if not (fraction or power) and len(whole) > EXACT_DIGITS:
        return None
    if not (fraction.strip("0") or power):
        return int(f"{sign}0{whole}")
    exact = Decimal(f"{sign}0{whole}.{fraction}{power}")
    value = float(exact)
    if not math.isfinite(value) or (exact and not value) or len((whole + fraction).strip("0")) > 17:
        return None
    return int(value) if value.is_integer() and abs(value) < 10**EXACT_DIGITS else value


def is_digits(text: str) -> bool:
    return text.isascii() and text.isdecimal()


def figures_among(texts: Iterable[str]) -> list[str]:
    """Keep the texts that have a digit. A `n/a` says nothing about the other cells."""
    return [text for text in texts if _DIGIT.search(text)]


def codes_among(texts: Iterable[str]) -> set[str]:
    """Find the digit strings that are codes. Beside the postcode 01210, 75001 is one too."""
    digits = set(filter(is_digits, texts))
    return set() if all(map(readings, digits)) else digits


def holds_codes(column: Sequence[object]) -> bool:
    """Whether the figures among a column's stored values are text, as postcodes are."""
    texts = [each for each in column if isinstance(each, str)]
    figures = {*filter(is_digits, texts), *dotted_among(texts)}
    has_numbers = any(type(each) in (int, float) for each in column)
    return bool(codes_among(figures) if has_numbers else figures)


def is_long_integer(text: str) -> bool:
    """Whether it has more digits than a spreadsheet keeps, and no zero in front."""
    return bool(_LONG_INTEGER.fullmatch(text))


def is_plain(text: str) -> bool:
    """Whether it is a number in its shortest spelling, so that reading it as one loses nothing."""
    return text in map(str, readings(text).values())


def has_final_zero(text: str) -> bool:
    return bool(_FINAL_ZERO.fullmatch(text))


def is_like_version(text: str) -> bool:
    """Whether it is like 3.10, which as a number would be 3.1."""
    return bool(_LIKE_VERSION.fullmatch(text))


def dotted_among(texts: Iterable[str]) -> set[str]:
    """Keep the texts that can be a version or a section's number: 3, 3.9 or 3.10.2."""
    return set(filter(_DOTTED.fullmatch, texts))


def are_versions(dotted: set[str]) -> bool:
    """Whether 3.10 stands beside 3.9 or 3.9.1.

    Typed prices also mix 4.5 with 4.20, but have cents such as .05 or .99, which few versions do.
    """
    parts = [text.split(".") for text in dotted]
    short = {each[0] for each in parts if len(each) == 2 and len(each[1]) == 1}
    padded = {text.partition(".")[0] for text in dotted if is_like_version(text)}
    if padded and any(len(each) > 2 for each in parts):
        return True
    return bool(padded & short) and not any(map(_LIKE_CENTS.fullmatch, dotted))


def is_amount(text: str) -> bool:
    """Whether it is a number with a currency, a percent sign or an accountant's minus."""
    bare = text.strip("$€£¥%()- \xa0\u202f")
    return bare != text and bool(readings(bare))
