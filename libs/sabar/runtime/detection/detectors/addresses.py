"""E-mail and IP addresses."""

import ipaddress
import re
from collections.abc import Iterator

from sabar.runtime.detection.detectors.hits import Hit, follows, scan, standalone_pattern

# Not `\w`: Chinese and Japanese put no space around an address.
_LETTER = "A-Za-zÀ-ÖØ-öø-\u024f\u0300-\u052f"
_DOMAIN = re.compile(rf"@(?:[{_LETTER}0-9-]{{1,63}}+\.){{1,8}}[{_LETTER}]{{2,24}}+")
_LOCAL_BACKWARDS = re.compile(rf"[{_LETTER}0-9_+%-](?:[.']?[{_LETTER}0-9_+%-]){{0,127}}")
# Spelt out against harvesters. Only in brackets, as a bare "at" is an ordinary word.
_DOT = r" ?[\[({](?:dot|point)[\])}] ?"
_SPELT_DOMAIN = re.compile(
    rf"[\[({{](?i:(?:at|arobase|@)[\])}}] ?"
    rf"(?:[a-z0-9-]{{1,63}}+(?:\.|{_DOT})){{1,8}}[a-z]{{2,24}}+)"
)
_SPELT_LOCAL = re.compile(rf"(?:[\w+-]{{1,64}}+(?:\.|{_DOT})){{0,4}}[\w+-]{{1,64}}+ ?$", re.I)
_ELISION = re.compile(r"(?:[cdjlmnst]|\w*qu)'|[-+]+", re.I)
_IN_URL = re.compile(r"://[^\s/@]*$")
_FILE_ENDINGS = frozenset(("png", "jpg", "jpeg", "gif", "svg", "webp", "js", "css", "service"))

_IPV4 = standalone_pattern("[0-9]", r"[0-9]{0,2}(?:\.[0-9]{1,3}){3}")
_IPV6 = re.compile(r":(?:[0-9A-Fa-f]{0,4}:){1,7}[0-9A-Fa-f]{0,4}(?:\.[0-9]{1,3}){0,3}(?!\w)")
_FIRST_GROUP = re.compile(r"(?<![\w])[0-9A-Fa-f]{1,4}$")
_NUMBERING = re.compile(
    r"(?:\b(?:version|release|build|firmware|package|paquet|driver|pilote|chrome|edg|opr"
    r"|section|article|chapitre|chapter|paragraphe?|clause)"
    r"\W{1,4}(?:(?:is|est|to|de) )?|§ ?|==)$"
)


def emails(text: str) -> Iterator[Hit]:
    yield from scan(_DOMAIN, text, _email)
    yield from scan(_SPELT_DOMAIN, text, _spelt_email)


def _spelt_email(domain: re.Match[str]) -> Hit | None:
    text, (at, end) = domain.string, domain.span()
    local = _SPELT_LOCAL.search(text, max(0, at - 100), at)
    return local and Hit(local.start(), end, "email", text[local.start() : end].lower())


def _email(domain: re.Match[str]) -> Hit | None:
    text, (at, end) = domain.string, domain.span()
    local = _LOCAL_BACKWARDS.match(text[max(0, at - 256) : at][::-1])
    *labels, last = domain[0].split(".")
    if local is None or last.lower() in _FILE_ENDINGS or follows(domain, _IN_URL):
        return None
    start = at - local.end()
    if prefix := _ELISION.match(text, start, at - 1):
        start = prefix.end()
    if text[start:at] == "git" and text[end : end + 1] == ":":
        return None
    if len(labels) > 1 and last.istitle() and labels[-1].islower():
        end -= len(last) + 1  # The next sentence, with no space before it.
    return Hit(start, end, "email", text[start:end].lower())


def ips(text: str) -> Iterator[Hit]:
    yield from scan(_IPV4, text, lambda m: None if follows(m, _NUMBERING) else _ip(m, m.start()))
    yield from scan(_IPV6, text, _ipv6)


def _ipv6(rest: re.Match[str]) -> Hit | None:
    first = _FIRST_GROUP.search(rest.string, max(0, rest.start() - 4), rest.start())
    # With no digit it is more likely code, such as `Face::add`.
    if first is None or not re.search("[0-9]", first[0]) or len(first[0]) < 4:
        return None
    return _ip(rest, first.start()) if "::" in rest[0] or rest[0].count(":") >= 7 else None


def _ip(match: re.Match[str], start: int) -> Hit | None:
    written = match.string[start : match.end()]
    written = written if written.endswith("::") else written.rstrip(":")
    try:
        address = ipaddress.ip_address(written)
    except ValueError:
        return None
    # These are the same on every machine, and a netmask is in the reserved range.
    if address.is_loopback or address.is_unspecified or address.is_reserved:
        return None
    return Hit(start, start + len(written), "ip", str(address))
