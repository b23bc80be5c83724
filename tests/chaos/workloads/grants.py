"""OAuth: calls with tokens that last seconds, from a server that rotates its refresh tokens.

It revokes a grant whose refresh token is used twice. A person then consents again, so that the
trial goes on, and the checker says whether Sabar could have helped it.
"""

import asyncio
import json
from contextlib import suppress
from urllib.parse import parse_qs

import httpx
from aiohttp import web

from tests.chaos.client import RETRY
from tests.chaos.payloads import digest
from tests.chaos.workloads.base import Workload
from tests.support.oauth import App, oidc_provider, sign_in

_TOKEN_SECONDS = 4
_WORKFLOW = {
    "hook": {"type": "webhook", "path": "in", "auth": "none", "respond": "accepted", "next": "ask"},
    "ask": {"type": "http", "connection": "account", "url": "/{input.call}", "retry": RETRY},
}


class Grants(Workload):
    name = "grants"
    seconds = 0.7
    most_ahead = 30

    async def prepare(self):
        running = oidc_provider(self.scene.folder / "oidc")
        self._server = await asyncio.to_thread(self.stack.enter_context, running)
        self._lost = asyncio.Event()
        app = await App.register(self._server, self.user.url)
        await app.set_token_life(_TOKEN_SECONDS)
        front = await self.serve(self._pass_on)
        fields = app.fields(token_url=f"{front}/token") | {"base_url": f"{front}/api"}
        await self.user.connect("account", "http", **fields)
        await sign_in(self.user, "account")
        await self.user.publish(_WORKFLOW)
        self.stack.callback(asyncio.create_task(self._consent_again()).cancel)

    async def send(self, number):
        self.unfinished.add(call := f"G-{number}")
        _, answer = await self.client.hook("in", {"call": call}, {"Idempotency-Key": call})
        self.note("grants", run=answer["run_id"])

    async def _pass_on(self, received):
        """Stands before the server, to keep a log of the refreshes."""
        names = ("authorization", "content-type")
        headers = {name: value for name, value in received.headers.items() if name in names}
        async with self.scene.http.request(
            received.method, self._server + received.path, headers=headers, data=received.body
        ) as response:
            body = await response.read()
        for token in parse_qs(received.body.decode()).get("refresh_token", ()):
            self.note("refreshes", token=digest(token), error=json.loads(body).get("error"))
            if not response.ok:
                self._lost.set()
        if response.ok:
            self.unfinished.discard(received.path.rpartition("/")[2])
        return web.Response(status=response.status, body=body, content_type="application/json")

    async def _consent_again(self):
        while await self._lost.wait():
            with suppress(AssertionError, httpx.TransportError):  # Another fault is under way.
                await sign_in(self.user, "account")
                self._lost.clear()
            await asyncio.sleep(1)
