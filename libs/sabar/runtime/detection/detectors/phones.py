"""Phone numbers: any with its international prefix, and national ones of the given regions."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import product

import phonenumbers
from phonenumbers import (
    NumberParseException,
    PhoneMetadata,
    PhoneNumber,
    PhoneNumberFormat,
    PhoneNumberType,
    ValidationResult,
)

from sabar.runtime.detection.detectors.hits import Hit, scan, standalone_pattern
from sabar.runtime.detection.detectors.phone_context import (
    Hints,
    is_amount,
    is_named,
    is_reference,
    is_timestamp,
)

_Groups = list[re.Match[str]]

_CANDIDATE = standalone_pattern("[+(0-9]", r"(?:\+?[0-9]|(?<=1)[ .-])(?:[ .()/-]{0,3}+[0-9]){6,16}")
_GROUP = re.compile("[0-9]+")
_DATE = re.compile(r"\d\d?([./-])\d\d?\1(?:19|20)\d\d|(?:19|20)\d\d([./-])\d\d?\2\d\d?(?!\d)")
_AMOUNT = re.compile(r"\+(?:\d{4,}\.\d+|\d+\.\d{1,8})")
_DECIMAL = re.compile(r"\d+\.\d*[1-9]\d*")
_SHORTEST_WITH_COUNTRY = 10


def phones(text: str, regions: Sequence[str]) -> Iterator[Hit]:
    hints = Hints(text)
    for hit in scan(_CANDIDATE, text, partial(_phone, regions, hints)):
        hints.last = hit
        yield hit


def _phone(regions: Sequence[str], hints: Hints, match: re.Match[str]) -> Hit | None:
    written = match[0]
    if _DATE.match(written) or (written[0] == "(" and ")" not in written):
        return None
    groups = list(_GROUP.finditer(match.string, *match.span()))
    # The longest first: the candidate may have run on into the next number.
    readings = [groups[:count] for count in range(len(groups), 0, -1)]
    if written.lstrip("(").startswith(("+", "00")):
        return _international(match, [reading[-1].end() for reading in readings])
    hit = _as_dialled(match, readings, regions) or _without_prefix(match, readings, regions, hints)
    return None if hit and written[0] != "0" and is_amount(match.string, *hit[:2]) else hit


def _as_dialled(
    match: re.Match[str], readings: list[_Groups], regions: Sequence[str]
) -> Hit | None:
    """Read a national number. Unless a word names it, it needs a trunk prefix or usual groups."""
    groups, named = readings[0], is_named(match)
    plausible = groups[0][0][0] == "0" or (len(groups) > 2 and len(groups[2][0]) > 1)
    if not named and (not plausible or is_reference(match)):
        return None
    for reading, region in product(readings, regions):
        digits = [group[0] for group in reading]
        number = _national("".join(digits), region)
        if not number or not (named or _is_usual(number, digits, region)):
            continue
        if not is_timestamp(match, digits[0], is_valid=phonenumbers.is_valid_number(number)):
            return Hit(match.start(), reading[-1].end(), "phone", _key(number), elusive=named)
    return None


def _without_prefix(
    match: re.Match[str], readings: list[_Groups], regions: Sequence[str], hints: Hints
) -> Hit | None:
    """Read a valid number with no `+` before its country's code, or no 0 before the rest.

    That is how WhatsApp and SMS gateways write one, and what a JSON number keeps of one.
    """
    if match[0].startswith("0") or is_reference(match):
        return None
    hinted = hints.point_to(match)
    if not hinted and _DECIMAL.fullmatch(match[0]):
        return None
    alone = hints.is_all_of_the_text(match)
    codes = [phonenumbers.country_code_for_region(region) for region in regions]
    for reading in readings:
        digits = "".join(group[0] for group in reading)
        # With no hint, it takes a region's code and a mobile range to tell it from an id.
        has_code = digits.startswith(tuple(map(str, codes)))
        numbers = [_with_country(digits) if hinted or has_code else None]
        if (hinted or alone) and len(digits) >= 8:
            national = [PhoneNumber(code, int(digits)) for code in codes]
            numbers = [*numbers, *national] if has_code else [*national, *numbers]
        for number in filter(None, numbers):
            kind = phonenumbers.number_type(number)
            fits = kind != PhoneNumberType.UNKNOWN if hinted else kind == PhoneNumberType.MOBILE
            if fits and not is_timestamp(match, reading[0][0], is_valid=hinted):
                return Hit(match.start(), reading[-1].end(), "phone", _key(number), elusive=True)
    return None


def _with_country(digits: str) -> PhoneNumber | None:
    if _SHORTEST_WITH_COUNTRY <= len(digits) <= 15:
        with suppress(NumberParseException):
            return phonenumbers.parse(f"+{digits}")
    return None


def _international(match: re.Match[str], ends: list[int]) -> Hit | None:
    possible = []
    for end in ends:
        written = match.string[match.start() : end]
        digits = "".join(_GROUP.findall(written.replace("(0)", ""))).removeprefix("00")
        if not 8 <= len(digits) <= 15 or _AMOUNT.fullmatch(written):
            continue
        with suppress(NumberParseException):
            number = phonenumbers.parse(f"+{digits}")
            if phonenumbers.is_possible_number_with_reason(number) == ValidationResult.IS_POSSIBLE:
                possible.append((number, Hit(match.start(), end, "phone", _key(number))))
    # New and fictional ranges are not in the numbering plans. After a `+`, the length will do.
    fallback = possible[0][1] if possible and "+" in match[0] else None
    if fallback and len(possible) == 1:
        return fallback
    return next((hit for number, hit in possible if phonenumbers.is_valid_number(number)), fallback)


def _national(digits: str, region: str) -> PhoneNumber | None:
    """Make a number if its length fits the region. Much quicker than `parse`."""
    plan = PhoneMetadata.metadata_for_region(region)
    if plan is None or plan.general_desc is None or len(digits) < 8:
        return None
    trunk = plan.national_prefix or ""
    rest = digits.removeprefix(trunk)
    fits = (rest != digits or trunk != "0") and not (trunk and rest[0] == "0")
    if not (fits and len(rest) in plan.general_desc.possible_length):
        return None
    return PhoneNumber(plan.country_code, int(rest), italian_leading_zero=rest[0] == "0" or None)


def _is_usual(number: PhoneNumber, groups: list[str], region: str) -> bool:
    if groups[0][0] != "0":
        usual = _GROUP.findall(phonenumbers.format_number(number, PhoneNumberFormat.NATIONAL))
        if len(usual) < 3 or usual not in (groups, groups[1:]):
            return False
    return phonenumbers.is_valid_number_for_region(number, region) or (
        groups[0][0] != "0" and phonenumbers.is_valid_number(number)  # Canada shares a prefix.
    )


def _key(number: PhoneNumber) -> str:
    return f"+{number.country_code}{number.national_number}"
