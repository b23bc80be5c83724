"""A small order service on loopback, for the example's tool to call."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from sabar.cli.local.data_folder import DataFolder
from sabar.cli.local.ports import LOOPBACK, stable_port

_ORDERS = {
    "A-1001": {"status": "shipped", "carrier": "DHL", "arrives": "Friday"},
    "A-1002": {"status": "packed", "carrier": "UPS", "arrives": "Monday"},
    "A-1003": {"status": "cancelled", "refund": "sent"},
}


class _Orders(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        order_id = unquote(self.path.removeprefix("/orders/"))
        order = _ORDERS.get(order_id)
        answer = {"id": order_id, **order} if order else {"error": "no such order"}
        self.send_response(200 if order else 404)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer, separators=(",", ":")).encode())

    def log_message(self, format: str, *args: object) -> None:
        """The run's own steps show each call."""


@contextmanager
def shop(folder: DataFolder) -> Iterator[str]:
    # The port is kept, so that runs cut off by a restart find the shop again.
    with ThreadingHTTPServer((LOOPBACK, stable_port(folder, "shop")), _Orders) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()
