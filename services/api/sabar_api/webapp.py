"""The web app's pages and files, as its build left them."""

import gzip
from functools import cache
from mimetypes import guess_type
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from sabar.contracts.failures import SabarError

router = APIRouter(include_in_schema=False)

_BUILT = Path(__file__).with_name("static")
# Named one by one, so that a wrong address of the API or of a webhook still gets its 404.
_SECTIONS = (
    "overview",
    "workflows",
    "runs",
    "approvals",
    "alerts",
    "tables",
    "store",
    "evaluations",
    "connections",
    "settings",
)
_LINKS = ("setup", "join", "reset")
# Inline styles are for the code editor. Nothing loads from another host, images included.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' blob:; font-src 'self'; connect-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors "
)
_HEADERS = {
    "Content-Security-Policy": f"{_POLICY}'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Vary": "Accept-Encoding",
}
MISSING = (
    "The web app is missing: Sabar was installed from source without Node.js. The API and the "
    "command line work. To add it, put Node.js 20.19 or later on PATH and install Sabar again."
)


def page(name: str, *, ancestors: str = "'none'", head: str = "") -> Response:
    """Serve a built page, which `ancestors` may frame, with more markup in its `head`."""
    if not (_BUILT / name).is_file():
        return PlainTextResponse(MISSING, 503)
    headers = {"Cache-Control": "no-cache", "Content-Security-Policy": _POLICY + ancestors}
    html = (_BUILT / name).read_text("utf-8").replace("</head>", f"{head}</head>")
    return Response(html, media_type="text/html", headers=_HEADERS | headers)


def script(name: str, variable: str, value: str) -> Response:
    """Serve a built script for other sites, in a scope of its own that has one variable."""
    if not (_BUILT / name).is_file():
        return PlainTextResponse(MISSING, 503)
    code = f'(({variable}) => {{"use strict";{(_BUILT / name).read_text("utf-8")}\n}})({value});'
    headers = {"Cache-Control": "no-cache", "Cross-Origin-Resource-Policy": "cross-origin"}
    return Response(code, media_type="text/javascript", headers=_HEADERS | headers)


def app_page() -> Response:
    return page("index.html")


for _path in ("", *_LINKS, *_SECTIONS, *(f"{name}/{{rest:path}}" for name in _SECTIONS)):
    router.add_api_route(f"/{_path}", app_page)


@router.get("/chat/{rest:path}")
def chat_page() -> Response:
    return page("chat.html")


@router.get("/assets/{name}")
def asset(name: str, request: Request) -> Response:
    """Serve a built file. Its name holds its digest, so it never changes."""
    file = _BUILT / "assets" / name
    if name not in {each.name for each in file.parent.glob("*")}:
        raise SabarError("not_found", "The web app has no such file. Reload the page")
    headers = _HEADERS | {"Cache-Control": "public, max-age=31536000, immutable"}
    zipped = "gzip" in request.headers.get("accept-encoding", "")
    return Response(
        _zipped(file) if zipped else file.read_bytes(),
        media_type=guess_type(name)[0],
        headers=headers | ({"Content-Encoding": "gzip"} if zipped else {}),
    )


@cache
def _zipped(file: Path) -> bytes:
    return gzip.compress(file.read_bytes(), 6)
