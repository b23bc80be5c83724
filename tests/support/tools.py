"""An HTTP server on loopback for tools to call, with its own record of what it received."""

import inspect
from dataclasses import dataclass

from aiohttp import web


@dataclass
class Received:
    """A request that the server received."""

    method: str
    path: str
    """As it was sent: still percent-encoded, with its query."""
    headers: dict
    body: bytes
    request: web.BaseRequest


def order(received):
    """The default answer: the order named by the end of the path has shipped."""
    return {"id": received.request.path.rpartition("/")[2], "status": "shipped"}


class ToolServer:
    """Records each request and answers it with `answer`.

    `answer` maps a `Received` to JSON or to a response, and may be async.
    """

    def __init__(self, answer=order, *, record=True, port=0):
        self.port = port
        self.answer = answer
        self.received = []
        self._record = record

    async def __aenter__(self):
        server = web.Server(self._handle, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=4096).start()
        self.port = self._runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    @property
    def paths(self):
        return [received.path for received in self.received]

    async def _handle(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        body = await request.content.read()
        received = Received(request.method, request.raw_path, headers, body, request)
        if self._record:
            self.received.append(received)
        answer = self.answer(received)
        answer = await answer if inspect.isawaitable(answer) else answer
        return answer if isinstance(answer, web.StreamResponse) else web.json_response(answer)
