"""What every route under /api/v1 shares: the caller's rights, the limits on a body, and paging."""

from codecs import BOM_UTF8
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
    Iterator,
)
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from fastapi.security import APIKeyCookie, HTTPBearer
from sse_starlette import EventSourceResponse
from starlette.datastructures import MutableHeaders

from sabar.contracts.access import Principal, Role
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.values import parse_json
from sabar.runtime.hosting.heavy_work import computed
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.hosting.web.bodies import Intake
from sabar.runtime.hosting.web.callers import (
    SESSION_COOKIE,
    refuse_other_sites,
)
from sabar.runtime.hosting.web.language import label_language, translator_of
from sabar.runtime.storage.sessions import Session
from sabar_api import idempotency, wiring
from sabar_api.translation import reader, translating

T = TypeVar("T")

_OPEN_BODY_BYTES = 16 * 1024


class _ReadRequest(Request):
    content = b""
    value: Json = None

    async def body(self) -> bytes:
        return self.content

    async def json(self) -> Json:
        return self.value


class Later(Response):
    """What a route gives if it has yet to wait, so that its request's body is let go first."""

    def __init__(self, finish: Callable[[], Awaitable[Response]]) -> None:
        super().__init__()
        self.finish = finish


_Handler = Callable[[Request], Coroutine[Any, Any, Response]]


class KeyedRoute(APIRoute):
    """Checks the caller and their role before any of the body is read."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        super().__init__(path, translating(endpoint), **options)
        stated = set(_stated_roles(self.dependant))
        usual = Role.VIEWER if self.methods == {"GET"} else Role.EDITOR
        self.least_role = next((role for role in reversed(Role) if role in stated), usual)
        self.openapi_extra = {**(self.openapi_extra or {}), "x-role": self.audience()}
        if (
            self.methods == {"POST"}
            and self.status_code == 201
            and self.audience() == self.least_role
        ):
            self.openapi_extra |= idempotency.CREATES
        self.creates = self.openapi_extra.get("parameters") == idempotency.CREATES["parameters"]

    def get_route_handler(self) -> _Handler:
        handle = super().get_route_handler()

        async def answer(request: Request) -> Response:
            admitted = await self.read_request(request)
            if self.creates and request.headers.get(idempotency.HEADER):
                body = admitted.content if isinstance(admitted, _ReadRequest) else None
                return await wiring.idempotency_of(request).handle_once(admitted, body, handle)
            if request.method != "GET":
                return await handle(admitted)
            with intake_of(request).reading():
                return await handle(admitted)

        async def guarded(request: Request) -> Response:
            reader.set(translator := translator_of(request))
            await self.authorise(request)
            with self.intake(request) as request.state.intake:
                response = await answer(request)
            if isinstance(response, Later):
                response = await response.finish()
            # Unlike an answer to a key, one to a cookie could be kept by a proxy for others.
            response.headers.setdefault("cache-control", "no-store")
            if isinstance(response, EventSourceResponse) and hasattr(request.state, "caller"):
                response.body_iterator = self._while_allowed(request, response.body_iterator)
            label_language(response, translator)
            return response

        return guarded

    def audience(self) -> str:
        return self.least_role.value

    async def authorise(self, request: Request) -> None:
        access = wiring.access_control_of(request)
        caller = request.state.caller = await access.identify(request)
        caller.require(self.least_role)
        await access.check_scope(caller, self.name, request)

    def intake(self, request: Request) -> Intake:
        return wiring.bodies_of(request).intake(request.state.caller.org)

    async def read_request(self, request: Request) -> Request:
        return request

    async def _while_allowed(self, request: Request, events: AsyncIterable[T]) -> AsyncIterator[T]:
        """Pass events on until the key or the session that opened the stream is revoked."""
        try:
            async for event in events:
                if not await retry_on_outage(lambda: self.is_still_allowed(request)):
                    return  # The reader reconnects, and is told why.
                yield event
        finally:
            if isinstance(events, AsyncGenerator):
                await events.aclose()

    async def is_still_allowed(self, request: Request) -> bool:
        try:
            caller = await wiring.access_control_of(request).identify(request)
        except SabarError:
            return False
        return caller.org == request.state.caller.org and caller.may(self.least_role)


class _BoundedRoute(KeyedRoute):
    """Also reads the body, within the limits."""

    async def read_request(self, request: Request) -> Request:
        content = await self.read(request)
        read = _ReadRequest(request.scope, request.receive)
        read.content = content
        if self.body_field and content:
            text = content.removeprefix(BOM_UTF8)
            parse = partial(parse_json, text, wiring.settings_of(request), "The body")
            read.value = await computed(intake_of(request).account, parse)
            # It is JSON, whatever `curl -d` called it.
            MutableHeaders(scope=read.scope)["content-type"] = "application/json"
        return read

    async def read(self, request: Request) -> bytes:
        return await intake_of(request).read(request)


class SessionRoute(_BoundedRoute):
    """A route for a browser that is signed in, even if its user is in no organisation."""

    def audience(self) -> str:
        return "signed_in"

    def intake(self, request: Request) -> Intake:
        return wiring.bodies_of(request).intake("")

    async def authorise(self, request: Request) -> None:
        request.state.session = await wiring.access_control_of(request).session(request)


class OpenRoute(_BoundedRoute):
    """A route for anyone. It checks a password or a token."""

    def audience(self) -> str:
        return "anyone"

    def intake(self, request: Request) -> Intake:
        return wiring.bodies_of(request).intake("", known=False)

    async def authorise(self, request: Request) -> None:
        refuse_other_sites(request)

    async def read(self, request: Request) -> bytes:
        refusal = SabarError("too_large", f"This route takes at most {_OPEN_BODY_BYTES:,} bytes")
        chunks = intake_of(request).chunks(request, _OPEN_BODY_BYTES, refusal)
        return b"".join([chunk async for chunk in chunks])


def api_router(tag: str, route_class: type[KeyedRoute] = _BoundedRoute) -> APIRouter:
    # These only put the schemes in the OpenAPI document.
    bearer = Depends(HTTPBearer(auto_error=False))
    cookie = Depends(APIKeyCookie(name=SESSION_COOKIE, auto_error=False))
    own: dict[type[KeyedRoute], list[Any]] = {OpenRoute: [], SessionRoute: [cookie]}
    schemes = own.get(route_class, [bearer, cookie])
    return APIRouter(prefix="/api/v1", tags=[tag], route_class=route_class, dependencies=schemes)


def intake_of(request: Request) -> Intake:
    intake: Intake = request.state.intake
    return intake


async def _session(request: Request) -> Session:
    session: Session = request.state.session
    return session


async def _caller(request: Request) -> Principal:
    caller: Principal = request.state.caller
    return caller


@dataclass(frozen=True)
class _AtLeast:
    """States a role. `KeyedRoute` enforces it."""

    role: Role

    async def __call__(self, request: Request) -> Principal:
        return await _caller(request)


def _stated_roles(dependant: Dependant) -> Iterator[Role]:
    for each in dependant.dependencies:
        if isinstance(each.call, _AtLeast):
            yield each.call.role
        yield from _stated_roles(each)


TheSession = Annotated[Session, Depends(_session)]
Caller = Annotated[Principal, Depends(_caller)]
"""A viewer on a GET route, and an editor on any other. The names below state another role."""
Viewer = Annotated[Principal, Depends(_AtLeast(Role.VIEWER))]
Approver = Annotated[Principal, Depends(_AtLeast(Role.APPROVER))]
Editor = Annotated[Principal, Depends(_AtLeast(Role.EDITOR))]
Owner = Annotated[Principal, Depends(_AtLeast(Role.OWNER))]
Administrator = Annotated[Principal, Depends(_AtLeast(Role.PLATFORM_ADMIN))]
Limit = Annotated[int, Query(ge=1, le=500)]
Offset = Annotated[int, Query(ge=0, le=10**9, description="How many rows to skip")]
Cursor = Annotated[str | None, Query(description="The `next` of the previous page")]
PAGE_SIZE = 50
