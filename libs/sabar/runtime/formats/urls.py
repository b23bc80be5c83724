"""URLs that go out as they were written, since a signature may cover their exact spelling."""

import re
from collections.abc import Sequence
from urllib.parse import quote, urlencode, urlsplit

from yarl import URL

_PLAIN = re.compile(r"[\w/.=&-]*", re.ASCII)
_LONE_PERCENT = re.compile("%(?![0-9a-fA-F]{2})")


def as_written(text: str) -> URL:
    """Keep every escape, and add only those without which it is no URL. Raises ValueError."""
    parts = urlsplit(text.strip())
    return URL.build(
        scheme=parts.scheme,
        authority=URL(f"//{parts.netloc}").raw_authority if parts.netloc else "",
        path=_escaped(parts.path),
        query_string=_escaped(parts.query),
        encoded=True,
    )


def with_query(url: URL, pairs: Sequence[tuple[str, str]]) -> URL:
    """Add to the query, and leave what is there as it is."""
    if not pairs:
        return url
    return URL(
        f"{url}{'&' if url.raw_query_string else '?'}{urlencode(pairs, safe='/:@,')}", encoded=True
    )


def _escaped(text: str) -> str:
    if _PLAIN.fullmatch(text):
        return text
    return quote(_LONE_PERCENT.sub("%25", text), "%/:?@!$&'()*+,;=[]|", errors="surrogateescape")
