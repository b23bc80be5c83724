"""As much of NATS's text protocol as these blocks need, for one caller at a time."""

import json
from asyncio import StreamReader, StreamWriter
from secrets import token_hex

from sabar.sdk import Json, SabarError


class NatsClient:
    def __init__(self, reader: StreamReader, writer: StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._inbox = f"_INBOX.{token_hex(12)}"
        self._max_payload = 0

    async def log_in(self, username: str, password: str) -> None:
        verb, info = await self._line()
        if verb != "INFO":
            raise SabarError("nats_error", "This is not a NATS server")
        self._max_payload = json.loads(info)["max_payload"]
        # With the last two, a request that nobody serves gets an answer, and not a timeout.
        options = {"verbose": False, "headers": True, "no_responders": True}
        options |= {"user": username, "pass": password}
        self._writer.write(f"CONNECT {json.dumps(options)}\r\nSUB {self._inbox} 1\r\n".encode())
        await self.ping()

    async def ping(self) -> None:
        """Return once the server has dealt with all that was sent."""
        self._writer.write(b"PING\r\n")
        while (await self._line())[0] != "PONG":
            pass

    async def publish(self, subject: str, payload: bytes) -> None:
        self._send(subject, payload)
        await self.ping()

    async def jetstream(self, operation: str, arguments: Json = None) -> dict[str, Json]:
        """Call JetStream's API. A refusal is in the answer's `error`."""
        payload = json.dumps(arguments).encode() if arguments else b""
        self._send(f"$JS.API.{operation} {self._inbox}", payload)
        verb, rest = await self._line()
        while verb not in ("MSG", "HMSG"):
            verb, rest = await self._line()
        content = await self._reader.readexactly(int(rest.split()[-1]) + 2)
        if verb == "HMSG":  # The status 503, "no responders".
            raise SabarError("nats_error", "JetStream does not answer", retryable=True)
        return json.loads(content)

    def _send(self, subjects: str, payload: bytes) -> None:
        if len(payload) > self._max_payload:
            raise SabarError("too_large", f"This server takes {self._max_payload:,} bytes at most")
        self._writer.write(f"PUB {subjects} {len(payload)}\r\n".encode() + payload + b"\r\n")

    async def _line(self) -> tuple[str, str]:
        await self._writer.drain()
        line = await self._reader.readuntil(b"\r\n")
        verb, _, rest = line.decode(errors="replace").strip().partition(" ")
        if verb == "-ERR":
            raise SabarError("nats_error", f"NATS refused: {rest}")
        if verb == "PING":
            self._writer.write(b"PONG\r\n")
        return verb, rest
