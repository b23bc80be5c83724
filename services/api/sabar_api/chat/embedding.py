"""What another site loads to embed a chat: the widget's script, and the page in its frame."""

import json
from html import escape

from fastapi import APIRouter, Request, Response

from sabar_api import webapp, wiring

router = APIRouter(prefix="/embed/{org}/{name}", include_in_schema=False)


@router.get("/widget.js")
async def widget_script(org: str, name: str, request: Request) -> Response:
    """Serve the loader with its chat's settings, so that it calls nothing until it is opened."""
    release, _, trigger = await wiring.guests_of(request).embedded_page(org, name)
    chat = {"title": trigger.title or release.name, "origins": trigger.origins}
    return webapp.script("widget.js", "embeddedChat", json.dumps(chat))


@router.get("")
async def framed_page(org: str, name: str, request: Request) -> Response:
    _, _, trigger = await wiring.guests_of(request).embedded_page(org, name)
    origins = " ".join(trigger.origins)
    head = f'<meta name="sabar-origins" content="{escape(origins)}">'
    return webapp.page("chat.html", ancestors=origins, head=head)
