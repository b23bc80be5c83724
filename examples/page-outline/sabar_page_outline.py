from functools import partial
from html.parser import HTMLParser
from typing import Annotated
from urllib.parse import quote

from pydantic import Field

from sabar.blocks.base import ActionBlock, Effect, World
from sabar.blocks.settings import ConnectionOf, Templated
from sabar.contracts.failures import SabarError
from sabar.contracts.values import Output
from sabar.contracts.web import RETRYABLE_STATUSES, HttpRequest


class PageOutline(ActionBlock):
    """Reads a web page's title and headings."""

    url: Annotated[str, Templated(encode=partial(quote, safe=""))]
    """Whole, or a path under the connection's address."""
    connection: Annotated[str | None, ConnectionOf(("http",))] = None
    """For a site that needs a secret."""
    depth: Annotated[int, Field(ge=1, le=6)] = 2
    """The deepest heading to list: 2 means `h1` and `h2`."""

    def usual_effect(self) -> Effect:
        return "read"

    async def run(self, world: World) -> Output:
        response = await world.http(HttpRequest("GET", self.url, self.connection))
        if response.status != 200:
            passing = response.status in RETRYABLE_STATUSES
            raise SabarError("no_page", f"The site answered {response.status}", retryable=passing)
        page = _Texts({"title", *(f"h{level + 1}" for level in range(self.depth))})
        page.feed(response.text)
        texts = [(tag, " ".join("".join(pieces).split())) for tag, pieces in page.found]
        title = next((text for tag, text in texts if tag == "title"), None)
        headings = [text for tag, text in texts if tag != "title"]
        return Output.of({"title": title, "headings": headings})


class _Texts(HTMLParser):
    def __init__(self, tags: set[str]) -> None:
        super().__init__()
        self.found: list[tuple[str, list[str]]] = []
        self._tags = tags
        self._inside = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in self._tags:
            self.found.append((tag, []))
            self._inside = True

    def handle_endtag(self, tag: str) -> None:
        self._inside &= tag not in self._tags

    def handle_data(self, data: str) -> None:
        if self._inside:
            self.found[-1][1].append(data)
