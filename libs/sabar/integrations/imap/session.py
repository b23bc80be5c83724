"""A logged-in IMAP session, whose blocking client runs in a thread of its own."""

import asyncio
import imaplib
import re
import socket
import ssl
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import date

from imapclient import SEEN  # type: ignore[import-untyped]
from imapclient.exceptions import LoginError  # type: ignore[import-untyped]
from yarl import URL

from sabar.integrations.imap import Imap
from sabar.integrations.imap.client import Client
from sabar.sdk import Json, Network, SabarError

_PORTS = {"imap": 143, "imaps": 993}
_LOGOUT_SECONDS = 2
_QUOTED_BYTES = re.compile(r"""^b(['"])(.*)\1$""")


@dataclass(frozen=True)
class Folder:
    validity: int
    """The server changes it when it numbers the folder's mail afresh."""
    count: int
    next_uid: int | None


class Session:
    """Raises `mail_refused` for a command that the server refuses, and `unreachable` if it left."""

    def __init__(self, account: Imap, network: Network) -> None:
        self.account = account
        self.is_encrypted = False
        self._network = network
        self._host = URL(account.base_url).raw_host or ""
        # Not the event loop's own threads, all of which a few silent servers would hold.
        self._thread = ThreadPoolExecutor(1, "imap")
        self._connected: Client | None = None
        self._is_broken = False

    async def connect(self, sock: socket.socket) -> None:
        tls = await self._network.tls_context()
        from_start = self.account.base_url.startswith("imaps:")

        def connect() -> None:
            client = self._connected = Client(sock, self._host, tls if from_start else None)
            if not from_start and client.has_capability("STARTTLS"):
                client.starttls(tls)
            self.is_encrypted = isinstance(client.socket(), ssl.SSLSocket)

        await self._call(connect)
        # Only the allowance lets mail, and its password, travel in the clear.
        if not (self.is_encrypted or self._network.allows_unencrypted):
            host = self._host
            message = f"{host} does not offer STARTTLS. Try an address that starts with imaps://"
            raise SabarError("tls_failed", message)

    async def log_in(self) -> None:
        account, client = self.account, self._client
        name, password = account.username, account.secret and account.secret.get_secret_value()

        def with_password() -> None:
            # Unlike LOGIN, it takes letters outside ASCII.
            plain = client.has_capability("AUTH=PLAIN")
            (client.plain_login if plain else client.login)(name, password or "")

        async def with_token(token: str) -> None:
            await self._call(lambda: client.oauth2_login(name, token))

        try:
            if account.oauth():
                await account.log_in_with_token(self._network, with_token, LoginError)
            else:
                await self._call(with_password)
        except LoginError as error:
            host, reason = self._host, self._reason(error)
            message = f"{host} refused the user name or the secret: {reason}"
            raise SabarError("mail_failed", message) from None

    async def open_folder(self, name: str, *, to_write: bool = False) -> Folder:
        try:
            found = await self._call(lambda: self._client.select_folder(name, not to_write))
        except SabarError as error:
            if error.failure.code != "mail_refused":
                raise
            said = error.failure.message
            raise SabarError("mail_refused", f"The folder '{name}' did not open. {said}") from None
        return Folder(found[b"UIDVALIDITY"], found[b"EXISTS"], found.get(b"UIDNEXT"))

    async def last_uid(self, folder: Folder) -> int:
        """The highest UID that the open folder has given out."""
        if folder.next_uid:
            return folder.next_uid - 1
        return max(await self.search("UID", "*"), default=0) if folder.count else 0

    async def search(self, *criteria: str | date) -> list[int]:
        return sorted(await self._call(lambda: self._client.search(list(criteria))))

    async def fetch(self, uids: Sequence[int], *items: str) -> dict[int, dict[bytes, Json]]:
        """By UID, in order. A mail that has been deleted meanwhile is left out."""
        found = await self._call(lambda: self._client.fetch(uids, items)) if uids else {}
        return dict(sorted(found.items()))

    async def mark_read(self, uids: Sequence[int]) -> None:
        await self._call(lambda: self._client.add_flags(uids, [SEEN], silent=True))

    async def is_alive(self) -> bool:
        if not self._is_broken:
            with suppress(SabarError):
                await self._call(self._client.noop)
        return not self._is_broken

    async def log_out(self) -> None:
        with suppress(SabarError, TimeoutError):
            async with asyncio.timeout(_LOGOUT_SECONDS):
                await self._call(self._client.logout)

    def close(self) -> None:
        self._thread.submit(lambda: self._connected and self._connected.shutdown())
        self._thread.shutdown(wait=False)

    @property
    def _client(self) -> Client:
        assert self._connected is not None
        return self._connected

    async def _call(self, work: Callable[[], Json]) -> Json:
        host = self._host
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        except LoginError:
            raise
        except ssl.SSLCertVerificationError as error:
            self._is_broken, said = True, error.verify_message.rstrip(".")
            raise SabarError(
                "tls_failed",
                f"The certificate of {host} is not trusted: {said}. Use the name that it was made "
                "for, or ask an administrator to add its authority (SABAR_CA_FILE)",
            ) from None
        except ssl.SSLError as error:
            self._is_broken, reason = True, self._reason(error)
            raise SabarError("tls_failed", f"No secure connection to {host}: {reason}") from None
        except (imaplib.IMAP4.error, OSError, ValueError) as error:
            reason = self._reason(error)
            is_answer = not isinstance(error, imaplib.IMAP4.abort | OSError | ValueError)
            if is_answer or isinstance(error, imaplib.IMAP4.readonly):
                raise SabarError("mail_refused", f"{host} refused the request: {reason}") from None
            self._is_broken = True
            message = f"No mail session with {host}: {reason}"
            raise SabarError("unreachable", message, retryable=True) from None

    def _reason(self, error: Exception) -> str:
        return Imap.scrub_answer(self._network, _QUOTED_BYTES.sub(r"\2", str(error)))


@asynccontextmanager
async def open_session(account: Imap, network: Network) -> AsyncIterator[Session]:
    scheme = URL(account.base_url).scheme
    encrypted = scheme == "imaps" or not network.allows_unencrypted
    with await network.socket(account.base_url, _PORTS[scheme], encrypted=encrypted) as sock:
        session = Session(account, network)
        try:
            await session.connect(sock.dup())
            await session.log_in()
            yield session
            await session.log_out()
        finally:
            # The thread has a copy of the socket, and may be waiting on it.
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)
            session.close()
