"""Read a number as people type it, in English or in French."""

import re
import unicodedata
from decimal import Decimal

_SPACES = re.compile(r"[\s'\u2019]")
_DIGITS = 15
"""What a JSON number is sure to keep."""
_LONGEST = 60


def read_number(typed: str, decimal_mark: str) -> int | float:
    """Raises ValueError, with a sentence for the person. `decimal_mark` is that of their page."""
    text = _SPACES.sub(" ", unicodedata.normalize("NFKC", typed[: _LONGEST + 1]).strip())
    signed = re.fullmatch(r"([-+\u2212]?) ?([0-9., ]*[0-9])", text)
    if not signed or len(typed) > _LONGEST:
        raise _not_a_number()
    sign, text = "" if signed[1] in ("", "+") else "-", signed[2]
    if not (parts := _split(text)):
        raise _not_a_number()
    whole, mark, fraction = parts
    if mark not in ("", decimal_mark) and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
        # A browser's language says too little of its user's habits to risk a factor of 1,000.
        name, said = sign + whole + fraction, sign + whole + decimal_mark + fraction
        raise ValueError(f"This can be read in two ways. Write {name} or {said}")
    number = Decimal(f"{sign}{whole or 0}.{fraction}")
    if len((whole + fraction.rstrip("0")).lstrip("0")) > _DIGITS:
        raise ValueError(f"Enter a number of at most {_DIGITS} digits")
    return int(number) if number == int(number) else float(number)


def _split(text: str) -> tuple[str, str, str] | None:
    """The whole part's digits, the decimal mark and the fraction."""
    if plain := re.fullmatch(r"(\d*)(?:([.,])(\d+))?", text):
        return plain[1], plain[2] or "", plain[3] or ""
    if grouped := re.fullmatch(
        r"([1-9]\d{0,2}([., ])\d{3}(?:\2\d{3})*)(?:(?!\2)([.,])(\d+))?", text
    ):
        return grouped[1].replace(grouped[2], ""), grouped[3] or "", grouped[4] or ""
    return None


def _not_a_number() -> ValueError:
    return ValueError("Enter a number in digits, with no unit")
