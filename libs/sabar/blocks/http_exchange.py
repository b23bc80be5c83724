"""Send a block's HTTP request, judge its response, and go on through its pages."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial

from sabar.blocks.context import ActionContext
from sabar.blocks.http_settings import HttpSettings, Paginate
from sabar.blocks.paging import Pager
from sabar.contracts.base import Json
from sabar.contracts.failures import Interrupted, SabarError
from sabar.contracts.lenient_json import parse_lenient_json
from sabar.contracts.values import Output
from sabar.contracts.web import RETRYABLE_STATUSES, HttpRequest, HttpResponse

_QUICK_CHARS = 100_000
_QUOTED_CHARS = 1000
_MOVED = 301
_TOO_MANY = 429
_PAST_THE_END = frozenset({400, 404, 416})
_PAUSES = (1, 2, 4, 8, 16)
"""Before each further try at a page, unless the server names a time."""
_MOST_PAUSED_SECONDS = 300


class HttpExchange(HttpSettings):
    """A block that sends an HTTP request, with `paginate` and `fail_when` among its settings."""

    async def exchange(self, world: ActionContext, request: HttpRequest) -> Output:
        """Send the request, and give the block's output. Raises for a response that is an error."""
        # Followed, it would become a GET: the run would succeed, and nothing be written.
        moved = {_MOVED} if request.method == "POST" else set()
        stop_at = request.stop_at | frozenset(self.allow_status) | moved
        # A response that may yet be judged a failure must leave no file.
        save_as = None if self.paginate or self.fail_when else as_served
        request = replace(request, stop_at=stop_at, read_as=self.read_as, save_as=save_as)
        if self.paginate:
            return await self._all_pages(world, request, self.paginate)
        response = await world.http(request)
        return await _output(world, response, await self._judged(world, response))

    async def _judged(self, world: ActionContext, response: HttpResponse) -> Json:
        """Give the JSON of a response that is no failure."""
        if not _is_success(response) and response.status not in self.allow_status:
            raise _failure(response)
        parsed = await _parsed(world, response)
        if self.fail_when and await _fits(world, self.fail_when, response, parsed):
            message = f"The server answered {response.status}, and `fail_when` holds"
            # The server took the request, so a write may be done whatever it says.
            raise SabarError(
                "response_failed",
                f"{message}: {_quoted(response.text)}",
                retryable=self.idempotent or not world.writes,
                retry_after=response.retry_after,
            )
        return parsed

    async def _all_pages(self, world: ActionContext, first: HttpRequest, how: Paginate) -> Output:
        pager = Pager(how, first, world.limits)
        response = await world.http(pager.request)
        parsed = await self._judged(world, response)
        if not _is_success(response):
            return await _output(world, response, parsed)
        patience = _Patience(world)
        while pager.take(response, parsed):
            try:
                response = await patience.send(pager.request)
                if self._is_past_the_end(response, how):
                    break
                if not _is_success(response):
                    raise _failure(response)
                parsed = await self._judged(world, response)
            except SabarError as error:
                raise _on_page(pager.pages + 1, error) from None
        return pager.output()

    def _is_past_the_end(self, response: HttpResponse, how: Paginate) -> bool:
        allowed = response.status in _PAST_THE_END and response.status in self.allow_status
        return allowed and how.by in ("page", "offset") and not how.more


class _Patience:
    """Waits when a server says that pages come too fast: a new try would begin at the first."""

    def __init__(self, world: ActionContext) -> None:
        self._world = world
        self._seconds_left: float = _MOST_PAUSED_SECONDS

    async def send(self, request: HttpRequest) -> HttpResponse:
        response = await self._world.http(request)
        for usual in _PAUSES:
            asked = response.retry_after
            is_busy = response.status == _TOO_MANY or (response.status in (403, 503) and asked)
            seconds = usual if asked is None else asked
            if not is_busy or seconds > self._seconds_left:
                break
            self._seconds_left -= seconds
            await self._world.pause(seconds)
            response = await self._world.http(request)
        return response


def as_served(name: str, content_type: str) -> tuple[str, str]:
    """A request's `save_as` that keeps the server's name and type."""
    return name, content_type


async def response_output(world: ActionContext, response: HttpResponse) -> Output:
    """Give a response's body, status and headers as an output. Raises unless it is a 2xx."""
    if not _is_success(response):
        raise _failure(response)
    return await _output(world, response, await _parsed(world, response))


async def _output(world: ActionContext, response: HttpResponse, parsed: Json) -> Output:
    about: dict[str, Json] = {"status": response.status, "headers": dict(response.headers)}
    file = response.file
    if found := response.download:
        file = await world.files.save(found.name, found.content_type, found.content)
    if file:
        return Output.of(file.model_dump()).model_copy(update=about | {"files": (file,)})
    return Output(raw=response.text, parsed=parsed, **about)


async def _fits(world: ActionContext, condition: str, response: HttpResponse, parsed: Json) -> bool:
    seen = {"status": response.status, "headers": dict(response.headers), "raw": response.text}
    return await asyncio.to_thread(world.response_fits, condition, seen | {"parsed": parsed})


def _is_success(response: HttpResponse) -> bool:
    return response.status // 100 == 2


async def _parsed(world: ActionContext, response: HttpResponse) -> Json:
    parse = partial(parse_lenient_json, response.text, world.limits, "The response")
    with suppress(SabarError):
        return parse() if len(response.text) <= _QUICK_CHARS else await asyncio.to_thread(parse)
    return None


def _on_page(number: int, error: SabarError) -> Interrupted:
    """The earlier pages were sent, which matters if the call is a write."""
    failure = error.failure
    return Interrupted(
        failure.code,
        f"On page {number}: {failure.message}",
        retryable=failure.retryable,
        retry_after=failure.retry_after,
    )


def _quoted(text: str) -> str:
    return text[:_QUOTED_CHARS] + "…" * (len(text) > _QUOTED_CHARS)


def _failure(response: HttpResponse) -> SabarError:
    status = response.status
    if status == _MOVED and response.location:
        place = response.location[:_QUOTED_CHARS]
        message = f"The server answered {status}: it has moved to {place}. Send the request there"
    elif response.download:
        message = f"The server answered {status}: a file of type {response.download.content_type}"
    else:
        said = _quoted(response.text)
        message = f"The server answered {status}: {said}"
    return SabarError(
        "http_status",
        message,
        retryable=response.status in RETRYABLE_STATUSES,
        retry_after=response.retry_after,
    )
