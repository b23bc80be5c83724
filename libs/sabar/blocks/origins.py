"""The sites that may call a trigger from a browser."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator
from yarl import URL


def _origin(text: str) -> str:
    if (text := text.strip()) == "*":
        return text
    url = URL(text)
    is_site = url.scheme in ("http", "https") and url.raw_host and "*" not in url.raw_host
    if not is_site or url.path_qs not in ("", "/") or url.user or url.fragment:
        raise ValueError("write a site with no path, as in https://shop.example.com")
    return str(url.origin())


def as_list(value: object) -> object:
    """Let a list be written as one text, with commas."""
    return value.split(",") if isinstance(value, str) else value


Origins = Annotated[tuple[Annotated[str, AfterValidator(_origin)], ...], BeforeValidator(as_list)]
"""Each as a browser's `Origin` header spells it, or `*` for any."""
