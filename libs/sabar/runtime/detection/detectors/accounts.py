"""Payment cards and bank accounts."""

import re
from collections.abc import Iterator

from stdnum import iban, luhn
from stdnum.iso7064 import mod_97_10

from sabar.runtime.detection.detectors.hits import Hit, compact, follows, scan, standalone_pattern

_CARD = standalone_pattern(
    "[2-6]",
    r"[0-9]{12,18}|[0-9]{3}(?:(?:[ .-]{1,2}[0-9]{4}){3}|[ .-][0-9]{6}[ .-][0-9]{4,5}"
    r"|(?:[ .-][0-9]{4}){2}[ .-][0-9]{3}|[0-9]{4} [0-9]{8})",
)
_LAST_GROUP = re.compile(r"[ .-][0-9]{3}(?![0-9])")
# One number in ten passes Luhn, so a card must also fit a network's prefix and length.
_NETWORKS = re.compile(
    r"(?:4\d|5[0-8]|6\d|2[2-7]|35)\d{14}|3[47]\d{13}|3[0689]\d{12}|4\d{12}|[46]\d{18}"
)
_CARD_WORDS = re.compile(r"card|carte|\bcb\b|visa|maestro|diners|unionpay|\bpan\b")
_OTHER_NUMBERS = re.compile(r"\b(?:siret|imei|ean|gtin|isbn|tracking|suivi)\b[^0-9]{0,16}$")

_IBAN = re.compile(
    r"[0-9](?<=[A-Za-z]{2}.)(?:(?<![A-Za-z0-9].{3})|(?<=IBAN.{3}))"
    r"[0-9](?:[ -]?[A-Za-z0-9]){11,30}(?![A-Za-z0-9])"
)
# In use across French-speaking Africa, though not in the official registry.
_UNREGISTERED = re.compile(r"(?:SN|CI|ML|BF|BJ|NE|TG|MA)\w{26}|(?:CM|GA|CG|TD|MG)\d{25}|DZ\d{24}")
_GROUP = re.compile("[A-Za-z0-9]+")


def cards(text: str) -> Iterator[Hit]:
    return scan(_CARD, text, _card)


def _card(match: re.Match[str]) -> Hit | None:
    more = _LAST_GROUP.match(match.string, match.end())
    for end in (match.end(), *([more.end()] if more else [])):
        digits = compact(match.string[match.start() : end])
        if not (_NETWORKS.fullmatch(digits) and luhn.is_valid(digits)):
            continue
        usual = len(digits) in (15, 16) or not match[0].isdigit()
        if (usual and not follows(match, _OTHER_NUMBERS)) or follows(match, _CARD_WORDS):
            return Hit(match.start(), end, "card", digits, elusive=not usual)
    return None


def ibans(text: str) -> Iterator[Hit]:
    return scan(_IBAN, text, _iban)


def _iban(match: re.Match[str]) -> Hit | None:
    """Find the IBAN at the start of a candidate, which may have run on into the next words."""
    start, number = match.start() - 2, ""
    for group in _GROUP.finditer(match.string, start, match.end()):
        number += group[0].upper()
        adds_up = len(number) >= 15 and mod_97_10.is_valid(number[4:] + number[:4])
        if adds_up and (_UNREGISTERED.fullmatch(number) or iban.is_valid(number, False)):
            return Hit(start, group.end(), "iban", number)
    return None
