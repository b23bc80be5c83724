"""The base class of the kinds that log in to a mail server."""

import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from sabar.contracts.base import UserInput
from sabar.sdk.auth import OAuth2
from sabar.sdk.authenticated import Authenticated, AuthSecret
from sabar.sdk.fields import Username
from sabar.sdk.network import Network

_XOAUTH2_LOGIN = re.compile(r"dXNlcj[A-Za-z0-9+/=]+")
"""Base64 of a text that starts with `user=`."""


class PasswordAuth(UserInput, title="Password"):
    """The secret is the account's password."""

    type: Literal["password"] = "password"


MailAuth = Annotated[PasswordAuth | OAuth2, Field(discriminator="type")]


class MailAccount(Authenticated):
    """An account at a mail server, with a password or with OAuth."""

    auth: MailAuth | None = Field(default=None, title="Authentication")  # type: ignore[assignment]
    """How Sabar logs in. By default, with a password."""
    secret: AuthSecret | None = None
    """The account's password. With OAuth, the client's secret or private key."""
    username: Username | None = Field(default=None, title="User name")
    """The account to log in to. With none, no login is tried."""

    @model_validator(mode="after")
    def _names_the_account(self) -> Self:
        if self.oauth() and not self.username:
            raise ValueError("with OAuth, give the mailbox's address as the user name")
        return self

    def own_addresses(self) -> Sequence[str]:
        """The addresses that its own mail may come from."""
        return [self.username] if self.username else []

    async def log_in_with_token(
        self, network: Network, log_in: Callable[[str], Awaitable[object]], refusal: type[Exception]
    ) -> None:
        """Call `log_in` with the access token and, after a `refusal`, once more with a new one."""
        token = await network.token()
        try:
            await log_in(token)
        except refusal:
            await log_in(await network.token(refused=token))

    @staticmethod
    def scrub_answer(network: Network, text: str) -> str:
        """Shorten a server's words, without the secrets or an XOAUTH2 login that it quotes."""
        return network.scrub(_XOAUTH2_LOGIN.sub("[secret]", text))[:500]

    def _shorthands(self) -> tuple[None, None]:
        # The user name is the mailbox's, and does not choose HTTP's Basic authentication.
        return None, None
