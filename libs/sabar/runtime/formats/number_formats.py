"""Excel's number formats, where they hold part of a cell's meaning."""

import re

_PADDED = re.compile(r"0[0 .\-]*0")
_DECIMALS = re.compile(r"0+\.0+")


def zero_padded(value: float, number_format: str) -> str | None:
    """Give a postcode or a phone number as shown, if its format is what gives it its shape."""
    mask = re.sub(r'[\\"]', "", number_format).replace("#", "0" if "0#" in number_format else "#")
    if value < 0 or value % 1 or not _PADDED.fullmatch(mask) or _DECIMALS.fullmatch(mask):
        return None
    digits = str(int(value)).zfill(mask.count("0"))
    padded = iter(digits)
    return re.sub("0", lambda _: next(padded), mask) if len(digits) == mask.count("0") else None
