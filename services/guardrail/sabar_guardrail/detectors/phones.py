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
    ValidationResult,
)

from sabar_guardrail.detectors.hits import REFERENCE, Hit, follows, scan, shape

_CANDIDATE = shape("[+(0-9]", r"(?:\+?[0-9]|(?<=1)[ .-])(?:[ .()/-]{0,3}+[0-9]){6,16}")
_GROUP = re.compile("[0-9]+")
_DATE = re.compile(r"\d\d?([./-])\d\d?\1(?:19|20)\d\d|(?:19|20)\d\d([./-])\d\d?\2\d\d?(?!\d)")
_AMOUNT = re.compile(r"\+(?:\d{4,}\.\d+|\d+\.\d{1,8})")
_PHONE_WORDS = re.compile(
    r"(?:phone|\bt[ée]l|mobile|portable|\bcell|\bfax|\bcall|\bappel|rappel|joi[ng]|whatsapp|\bsms)"
    r"[^0-9]{0,30}$"
)


def phones(text: str, regions: Sequence[str]) -> Iterator[Hit]:
    return scan(_CANDIDATE, text, partial(_phone, regions))


def _phone(regions: Sequence[str], match: re.Match[str]) -> Hit | None:
    written = match[0]
    if _DATE.match(written) or (written[0] == "(" and ")" not in written):
        return None
    groups = list(_GROUP.finditer(match.string, *match.span()))
    # The longest first: the candidate may have run on into the next number.
    readings = [groups[:count] for count in range(len(groups), 0, -1)]
    if written.lstrip("(").startswith(("+", "00")):
        return _international(match, [reading[-1].end() for reading in readings])
    named = follows(match, _PHONE_WORDS)
    # Unless a word names it, it has its trunk prefix, or is grouped as its country does.
    plausible = groups[0][0][0] == "0" or (len(groups) > 2 and len(groups[2][0]) > 1)
    if not named and (not plausible or follows(match, REFERENCE)):
        return None
    for reading, region in product(readings, regions):
        digits = [group[0] for group in reading]
        number = _national("".join(digits), region)
        if number and (named or _is_usual(number, digits, region)):
            return Hit(match.start(), reading[-1].end(), "phone", _key(number), elusive=named)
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
    """If it has a length that the region's numbers have. Much quicker than `parse`."""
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
