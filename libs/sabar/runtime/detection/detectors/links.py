"""URLs that are not on an allow-list."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from urllib.parse import unquote, urlsplit

from sabar.runtime.detection.detectors.hits import Hit

_REST = r"[^\s<>\"`«»]"
_AFTER_SCHEME = re.compile(rf":(?:[/\\]{{2}}|(?<=http:)|(?<=https:)){_REST}++", re.I)
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+]{1,15}$")
_WITHOUT_HOST = re.compile(
    rf"(?:javascript:(?=\S{{1,80}}\()|data:text/html|(?<=[(\"'=])//(?=[\w-]+\.)){_REST}++"
)
# Endings that are not also those of common files or words.
_ENDINGS = (
    "com|org|net|edu|gov|info|biz|io|co|ai|app|dev|xyz|me|ly|gg|tv|eu|fr|uk|de|es|it|nl|be|ch|ca"
    "|us|ru|cn|jp|br|au|sn|ma|top|site|online|shop|store|tech|cloud|link|click|example"
)
_ENDING = re.compile(
    rf"\.(?:{_ENDINGS}|{_ENDINGS.upper()})(?![\w@(-]|\.\w)(?::\d{{1,5}})?(?:[/?#]{_REST}++|/)?"
)
_HOST_BACKWARDS = re.compile(r"[\w-]{1,63}+(?:\.[\w-]{1,63}+){0,8}+(?![@/\\.]\S|@)")
_WWW = re.compile(rf"www\.(?<![\w./@-]....)[\w-]++\.{_REST}++")
_NEXT_LINK = re.compile(r"\]\(|[)\]][(\[!]|[,;|'](?=https?:)")


def urls(text: str, allowed: Sequence[str]) -> Iterator[Hit]:
    places = _places(tuple(allowed))
    covered = 0
    for start, end in sorted(_candidates(text), key=lambda span: (span[0], -span[1])):
        if start >= covered:
            url = _trimmed(text[start:end])
            covered = start + len(url)
            if not _is_allowed(url, places):
                yield Hit(start, covered, "url", url)


def _candidates(text: str) -> Iterator[tuple[int, int]]:
    for start, end in _separate_links(_AFTER_SCHEME, text):
        if scheme := _SCHEME.search(text, max(0, start - 16), start):
            yield scheme.start(), end
    if "//" in text or "script:" in text or "data:" in text:
        yield from _separate_links(_WITHOUT_HOST, text)
    yield from _separate_links(_WWW, text)
    for start, end in _separate_links(_ENDING, text):
        if host := _HOST_BACKWARDS.match(text[max(0, start - 256) : start][::-1]):
            yield start - host.end(), end


def _separate_links(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    """Yield each link on its own. In Markdown, an allowed one must not hide the next."""
    position = 0
    while match := pattern.search(text, position):
        start = match.start()
        for joint in _NEXT_LINK.finditer(text, start, match.end()):
            if start == match.start():
                yield start, joint.start()
            elif inner := pattern.search(text, start, joint.start()):
                yield inner.span()
            start = joint.end()
        if last := match if start == match.start() else pattern.search(text, start, match.end()):
            yield last.span()
        position = match.end()


def _trimmed(url: str) -> str:
    url = url.rstrip(".,;:!?'*")
    extra = url.count(")") - url.count("(") + url.count("]") - url.count("[")
    closed = len(url.rstrip(")]"))
    return url[: max(closed, len(url) - max(extra, 0))].rstrip(".,;:!?'*")


def _host_and_path(url: str) -> tuple[str, str] | None:
    """Give a URL's host and path, as a browser reads them."""
    rest = re.sub(r"^(?:https?:|[A-Za-z0-9+]+:(?=//))?/*", "", url.replace("\\", "/"), flags=re.I)
    try:
        parts = urlsplit(f"//{rest}")
    except ValueError:
        return None
    path = posixpath.normpath("/" + unquote(parts.path).lstrip("/"))
    return (parts.hostname or "").rstrip(".").removeprefix("*."), path.rstrip("/") + "/"


@lru_cache(maxsize=256)
def _places(allowed: tuple[str, ...]) -> list[tuple[str, str]]:
    return list(filter(None, map(_host_and_path, allowed)))


def _is_allowed(url: str, places: list[tuple[str, str]]) -> bool:
    host, path = (_host_and_path(url) if places else None) or ("", "")
    return any(
        f".{host}".endswith(f".{domain}") and path.startswith(prefix) for domain, prefix in places
    )
