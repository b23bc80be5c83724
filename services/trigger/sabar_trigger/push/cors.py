"""Let the pages of a trigger's `origins` call it, and turn those of other sites away."""

from collections.abc import Sequence

from fastapi import Request, Response

from sabar.contracts.failures import SabarError

_PREFLIGHT_SECONDS = 600


def headers_for(origins: Sequence[str], request: Request) -> dict[str, str]:
    """Raises for another site, since a browser sends a simple POST without asking first."""
    origin = request.headers.get("origin")
    if origin is None:
        return {"vary": "Origin"}
    if origin not in origins and "*" not in origins:
        raise SabarError("forbidden", "This site is not among the trigger's `origins`")
    return {
        "access-control-allow-origin": origin,
        "access-control-expose-headers": "*",
        "vary": "Origin",
    }


def preflight(methods: Sequence[str], request: Request) -> Response:
    headers = {
        "access-control-allow-methods": ", ".join(methods),
        # Not `*`, which leaves out Authorization.
        "access-control-allow-headers": request.headers.get("access-control-request-headers", ""),
        "access-control-max-age": str(_PREFLIGHT_SECONDS),
    }
    return Response(status_code=204, headers=headers)
