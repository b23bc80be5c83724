"""imapclient on a socket that is already connected, with a limit on what a server may send."""

import imaplib
import socket
import ssl

from imapclient import IMAPClient  # type: ignore[import-untyped]

_SILENT_SECONDS = 20
_LONGEST_ANSWER = 16 * 1024 * 1024


class _Protocol(imaplib.IMAP4):
    def __init__(self, sock: socket.socket, host: str) -> None:
        self._given, self._received = sock, 0
        super().__init__(host)

    def _create_socket(self, timeout: float | None) -> socket.socket:
        return self._given

    def send(self, data: bytes) -> None:  # type: ignore[override]
        self._received = 0
        super().send(data)

    def read(self, size: int) -> bytes:
        self._count(size)
        return super().read(size)

    def readline(self) -> bytes:
        line = super().readline()
        self._count(len(line))
        return line

    def _count(self, size: int) -> None:
        self._received += size
        if self._received > _LONGEST_ANSWER:
            raise self.abort(f"its answer is over {_LONGEST_ANSWER:,} bytes")


class Client(IMAPClient):  # type: ignore[misc]
    """Blocks, so it needs a thread. With `tls`, it encrypts from the start."""

    def __init__(self, sock: socket.socket, host: str, tls: ssl.SSLContext | None) -> None:
        sock.settimeout(_SILENT_SECONDS)
        self._given = tls.wrap_socket(sock, server_hostname=host) if tls else sock
        try:
            super().__init__(host, ssl=bool(tls), timeout=_SILENT_SECONDS)
        except BaseException:
            self._given.close()
            raise
        self.normalise_times = False
        self._imap.debug = 0  # It would hand every mail and token to the log.

    def _create_IMAP4(self) -> imaplib.IMAP4:
        return _Protocol(self._given, self.host)
