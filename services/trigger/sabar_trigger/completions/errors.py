"""Report failures in the shape that OpenAI's clients read."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute

from sabar.contracts.base import Contract
from sabar.runtime.hosting.web.problems import Problem, headers_for, problem_of, retry_after_of
from sabar_trigger.wiring import keys_of

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class ApiError(Contract):
    message: str
    type: str
    param: None = None
    code: str


class ErrorBody(Contract):
    error: ApiError

    @classmethod
    def of(cls, status: int, code: str, message: str) -> "ErrorBody":
        kind = _TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")
        return cls(error=ApiError(message=message, type=kind, code=code))


def error_response(status: int, body: ErrorBody, *, retry: bool = False) -> Response:
    # The client repeats a 5xx or a 409 unless told not to, and each repeat would be a new run.
    headers = {**headers_for(status), "x-should-retry": "true" if retry else "false"}
    return Response(body.model_dump_json(), status, headers, "application/json")


def _answer(request: Request, problem: Problem) -> Response:
    status = 400 if problem.status == 422 else problem.status
    harmless = request.method == "GET" or bool(request.headers.get("idempotency-key"))
    body = ErrorBody.of(status, problem.code, problem.detail)
    return error_response(status, body, retry=status in (429, 503) and harmless)


class OpenAIRoute(APIRoute):
    """Checks the key before any of the body is read, and words every failure."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            try:
                keys = keys_of(request)
                request.state.key = await keys.authenticate(request.headers.get("authorization"))
                return await handle(request)
            except Exception as error:
                response = _answer(request, problem_of(request, error))
                if response.status_code == 429:
                    response.headers.update(retry_after_of(error))
                return response

        return guarded
