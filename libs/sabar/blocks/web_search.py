import re
from contextlib import suppress
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, ValidationError, model_validator

from sabar.blocks.context import ActionContext
from sabar.blocks.settings import ConnectionOf, Editor
from sabar.blocks.tools import ServedTool, one_text
from sabar.contracts.base import Contract, Json
from sabar.contracts.failures import SabarError
from sabar.contracts.subjects import Queue
from sabar.contracts.tools import Effect, Offer
from sabar.contracts.transcript import HostedTool
from sabar.contracts.values import Citation, Output
from sabar.contracts.web import RETRYABLE_STATUSES, HttpRequest, HttpResponse

_LONGEST_EXCERPT = 1000
# SearXNG reads these as commands: another engine or language, or a redirect to a third party.
_COMMAND_SIGNS = re.compile(r"(?<!\S)[!:<]+")
_HINTS = {403: " Add `json` to `search.formats` in its settings.yml", 429: " Its limiter is on"}


def _domain(written: str) -> str:
    host = re.sub(r"^(https?://)?(\*\.)?", "", written.strip().lower()).rstrip("/")
    if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", host):
        raise ValueError("write a domain with no path, such as example.com")
    return host.encode("idna").decode()


class _Result(Contract):
    url: str | None = None
    title: str | None = None
    content: str | None = None


class _Page(Contract):
    results: list[_Result]
    unresponsive_engines: list[list[str]] = Field(default_factory=list)


class WebSearch(ServedTool):
    """Searches the web and cites its sources: at OpenAI, or on SearXNG for any model."""

    default_timeout = 120

    description: Annotated[str, Field(min_length=1), Editor()] = (
        "Search the web. Cite the addresses of the pages that you use."
    )
    """Tells the model when to call the tool."""
    effect: Effect = "read"
    connection: Annotated[str | None, ConnectionOf(("searxng",))] = None
    """A SearXNG instance. Without one, the agent's model must be OpenAI's, which searches."""
    allowed_domains: list[Annotated[str, AfterValidator(_domain)]] = Field([], max_length=100)
    """Only pages of these domains and their subdomains."""
    country: Annotated[str, Field(pattern="^[A-Za-z]{2}$")] | None = None
    """For OpenAI: where the user is, such as `SN`."""
    context_size: Literal["low", "medium", "high"] | None = None
    """For OpenAI: how much of the pages the model reads."""
    language: Annotated[str, Field(pattern=r"^[a-z]{2,4}(-\w{2,4})*$")] | None = None
    """For SearXNG: the results' language, such as `fr`."""
    max_results: Annotated[int, Field(ge=1, le=50)] = 8
    """For SearXNG."""

    @model_validator(mode="after")
    def _has_no_setting_without_effect(self) -> Self:
        if self.connection and (self.country or self.context_size):
            raise ValueError("`country` and `context_size` are for OpenAI's search, not SearXNG")
        if self.language and not self.connection:
            raise ValueError("`language` needs a SearXNG `connection`")
        return self

    def offer(self) -> Offer:
        return self.offering(one_text("query", "What to search for", 2000))

    def served_by(self) -> Queue:
        return Queue.NETWORK if self.connection else Queue.HOSTED

    def hosted(self) -> HostedTool | None:
        if self.connection:
            return None
        # Given no location at all, OpenAI assumes the United States.
        place = {"type": "approximate"} | (
            {"country": self.country.upper()} if self.country else {}
        )
        options: dict[str, Json] = {"user_location": place}
        if self.allowed_domains:
            options["filters"] = {"allowed_domains": self.allowed_domains}
        if self.context_size:
            options["search_context_size"] = self.context_size
        return HostedTool(kind="web_search", options=options)

    async def call(self, world: ActionContext, name: str, arguments: Json) -> Output:
        words = _COMMAND_SIGNS.sub("", arguments["query"])
        if self.allowed_domains:
            words += " " + " OR ".join(f"site:{domain}" for domain in self.allowed_domains)
        query = {"q": words, "format": "json"} | (
            {"language": self.language} if self.language else {}
        )
        request = HttpRequest("GET", "/search", self.connection, tuple(query.items()))
        page = _read(await world.http(request))
        if not page.results and page.unresponsive_engines:
            engines = "; ".join(": ".join(each) for each in page.unresponsive_engines)
            raise SabarError(
                "search_failed", f"SearXNG's engines failed: {engines}", retryable=True
            )
        allowed = {each.url: each for each in page.results if each.url and self._allows(each.url)}
        found = [
            {
                "title": each.title or url,
                "url": url,
                "excerpt": (each.content or "")[:_LONGEST_EXCERPT],
            }
            for url, each in list(allowed.items())[: self.max_results]
        ]
        cited = tuple(Citation(title=each["title"], url=each["url"]) for each in found)
        return Output.of({"results": found}).model_copy(update={"citations": cited})

    def _allows(self, url: str) -> bool:
        """Checked here, as not every engine obeys `site:`."""
        with suppress(ValueError):
            parts = urlsplit(url.replace("\\", "/"))
            host = "." + (parts.hostname or "").encode("idna").decode()
            within = (host.endswith(f".{domain}") for domain in self.allowed_domains)
            return parts.scheme in ("http", "https") and (not self.allowed_domains or any(within))
        return False


def _read(response: HttpResponse) -> _Page:
    if response.status != 200:
        raise SabarError(
            "search_failed",
            f"SearXNG answered {response.status}.{_HINTS.get(response.status, '')}",
            retryable=response.status in RETRYABLE_STATUSES,
            retry_after=response.retry_after,
        )
    try:
        return _Page.model_validate_json(response.text)
    except ValidationError:
        message = "The answer is not SearXNG's JSON. Check the connection's address"
        raise SabarError("search_failed", message) from None
