"""Serve some routes without FastAPI's router and middleware, a quarter of a webhook's cost."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import compile_path
from starlette.types import ASGIApp, Receive, Scope, Send

from sabar.runtime.hosting.web.problems import answer_problem


@dataclass(frozen=True)
class FastRoute:
    """For a POST route that the application has too, and that takes only its path and `request`."""

    path: str
    endpoint: Callable[..., Awaitable[Response]]


def with_fast_routes(app: ASGIApp, shortcuts: Sequence[FastRoute]) -> ASGIApp:
    routes = [(compile_path(each.path)[0], each.endpoint) for each in shortcuts]

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        for pattern, endpoint in routes:
            if scope.get("method") == "POST" and (found := pattern.match(scope["path"])):
                request = Request({**scope, "app": app}, receive)
                try:
                    response = await endpoint(**found.groupdict(), request=request)
                except Exception as error:
                    response = await answer_problem(request, error)
                return await response(scope, receive, send)
        return await app(scope, receive, send)

    return serve
