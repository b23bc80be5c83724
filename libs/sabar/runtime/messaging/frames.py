"""Write and read the frames of the NATS protocol that carry messages."""

from collections.abc import Mapping
from typing import NamedTuple

import nats.errors

_END = b"\r\n"
_VERSION = "NATS/1.0"


class Frame(NamedTuple):
    """A message as the server delivers it."""

    subscription: int
    subject: bytes
    reply: bytes
    headers: bytes
    body: bytes


def publication(
    subject: str, body: bytes, reply: str = "", headers: Mapping[str, str] | None = None
) -> bytes:
    address = subject + reply
    if not subject or " " in address or not address.isprintable():
        raise nats.errors.BadSubjectError
    if not headers:
        return b"%b%b\r\n" % (f"PUB {subject} {reply} {len(body)}\r\n".encode(), body)
    lines = [f"{name}: {value}" for name, value in headers.items()]
    if not "".join(lines).isprintable():
        lines = [line.replace("\r", " ").replace("\n", " ") for line in lines]
    block = "\r\n".join((_VERSION, *lines, "", "")).encode()
    head = f"HPUB {subject} {reply} {len(block)} {len(block) + len(body)}\r\n"
    return b"%b%b%b\r\n" % (head.encode(), block, body)


def headers_in(block: bytes) -> dict[str, str] | None:
    """Read a frame's headers. The server's own status is given as `Status` and `Description`."""
    if not block:
        return None
    first, *lines = block.decode(errors="replace").split("\r\n")
    headers = {}
    for line in lines:
        if line:
            name, _, value = line.partition(":")
            headers[name] = value.strip()
    if first != _VERSION:
        headers["Status"], _, headers["Description"] = first[len(_VERSION) + 1 :].partition(" ")
    return headers


class FrameReader:
    """Cut a stream into frames. Any line that begins no message is given as it came."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []
        self._missing = 0

    def feed(self, data: bytes) -> list[Frame | bytes]:
        self._missing -= len(data)
        if self._pieces:
            self._pieces.append(data)
            if self._missing > 0:  # Joined only when whole, or a long body would be copied often.
                return []
            data, self._pieces = b"".join(self._pieces), []
        found: list[Frame | bytes] = []
        at, self._missing = 0, 0
        while (end := data.find(_END, at)) >= 0:
            line, start = data[at:end], end + 2
            if not line.startswith((b"MSG ", b"HMSG ")):
                found.append(data[at:start])
                at = start
                continue
            try:
                kind, subject, subscription, *rest = line.split()
                stop = start + int(rest.pop())
                body = start + int(rest.pop()) if kind == b"HMSG" else start
                number = int(subscription)
            except (ValueError, IndexError):
                raise nats.errors.ProtocolError from None
            if stop + 2 > len(data):
                self._missing = stop + 2 - len(data)
                break
            reply = rest[0] if rest else b""
            found.append(Frame(number, subject, reply, data[start:body], data[body:stop]))
            at = stop + 2
        if at < len(data):
            self._pieces.append(data[at:])
        return found
