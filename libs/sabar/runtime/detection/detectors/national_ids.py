"""National identifiers, by their checksums. One that is digits alone must also be named."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from stdnum.be import nn
from stdnum.ca import sin
from stdnum.de import idnr
from stdnum.es import dni, nie
from stdnum.fr import nif, nir
from stdnum.gb import nhs
from stdnum.it import codicefiscale
from stdnum.nl import bsn
from stdnum.us import ssn

from sabar.runtime.detection.detectors.hits import (
    REFERENCE,
    Hit,
    compact,
    follows,
    scan,
    standalone_pattern,
)

_S = "[ .-]?"


@dataclass(frozen=True)
class _Scheme:
    shape: re.Pattern[str]
    is_valid: Callable[[str], bool]
    has_checksum: bool = True

    def judge(self, match: re.Match[str]) -> Hit | None:
        if not self.has_checksum and follows(match, REFERENCE) and not follows(match, _ANY_NAME):
            return None
        number = compact(match[0])
        return Hit(*match.span(), "national_id", number) if self.is_valid(number) else None


def _is_spanish(number: str) -> bool:
    return dni.is_valid(number) if number[0].isdigit() else nie.is_valid(number)


def _is_nino(number: str) -> bool:
    """Check a UK insurance number, which has no checksum, only prefixes that are never given."""
    return number[:2] not in ("BG", "GB", "KN", "NK", "NT", "TN", "ZZ")


_DISTINCT = (
    _Scheme(
        standalone_pattern(
            "[1-478]",
            rf"{_S}\d\d{_S}\d\d{_S}(?:\d\d|2[ABab]){_S}\d{{3}}{_S}\d{{3}}(?: ?/ ?|{_S})\d\d",
        ),
        nir.is_valid,
    ),
    _Scheme(standalone_pattern("[0-8]", r"\d\d-\d\d-\d{4}"), ssn.is_valid, has_checksum=False),
    _Scheme(standalone_pattern("[0-9]", r"\d\.\d\d\.\d\d-\d{3}\.\d\d"), nn.is_valid),
    _Scheme(standalone_pattern("[0-9XYZ]", r"-?\d{7}-?[A-Z]"), _is_spanish),
    _Scheme(
        standalone_pattern("[A-Z]", r"[A-Z]{5}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]"), codicefiscale.is_valid
    ),
    _Scheme(
        standalone_pattern("[A-CEGHJ-PR-TW-Z]", r"[A-CEGHJ-NPR-TW-Z](?: ?\d\d){3} ?[A-D]"), _is_nino
    ),
)
_DIGITS = standalone_pattern("[0-9]", rf"(?:{_S}[0-9]){{8,12}}")
_NAMED: dict[str, Callable[[str], bool]] = {
    r"fiscal|\bspi\b|\bnif\b": nif.is_valid,
    r"ssn\b|social.security": ssn.is_valid,
    r"\bsin\b|\bnas\b|social.insurance|assurance.sociale": sin.is_valid,
    r"\bnhs": nhs.is_valid,
    r"\bbsn\b|burgerservice": bsn.is_valid,
    r"steuer|\bidnr\b|tax.id": idnr.is_valid,
    r"registre.national|rijksregister|\bniss\b": nn.is_valid,
    # A French social security number is often written without its key.
    r"s[ée]cu|\bnir\b|insee|vitale": lambda n: len(n) == 13 and n[0] in "123478",
}
_NAMES = {re.compile(words): is_valid for words, is_valid in _NAMED.items()}
_ANY_NAME = re.compile("|".join(_NAMED))


def national_ids(text: str) -> Iterator[Hit]:
    for scheme in _DISTINCT:
        yield from scan(scheme.shape, text, scheme.judge)
    for match in _DIGITS.finditer(text):
        if follows(match, _ANY_NAME):
            number = compact(match[0])
            if any(follows(match, name) and valid(number) for name, valid in _NAMES.items()):
                yield Hit(*match.span(), "national_id", number, elusive=True)
