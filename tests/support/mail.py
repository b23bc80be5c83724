"""An SMTP server on loopback, with its own record of what it received."""

import asyncio
import email
import email.policy

from aiosmtpd.smtp import SMTP, AuthResult

ACCOUNT = {"username": "sabar", "sender": "sabar@example.com"}


class Mailbox:
    """Keeps the e-mails that it receives in `letters`, and replies with `answer()`.

    With a `tls` context, it offers STARTTLS.
    """

    def __init__(self, tls=None, *, port=0):
        self._tls, self._port = tls, port
        self.letters, self.logins = [], []
        self.answer = lambda: "250 OK"
        self.password = None
        """If set, any other is refused."""

    async def __aenter__(self):
        options = {"hostname": "mail", "authenticator": self._login, "auth_require_tls": False}
        options["tls_context"] = self._tls
        loop = asyncio.get_running_loop()
        address = "127.0.0.1", self._port
        self._server = await loop.create_server(lambda: SMTP(self, **options), *address)
        self.url = f"smtp://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()

    async def handle_DATA(self, server, session, envelope):
        self.letters.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return self.answer()

    def _login(self, server, session, envelope, mechanism, given):
        self.logins.append((given.login, given.password))
        right = self.password in (None, given.password.decode())
        return AuthResult(success=right, handled=False)
