"""Renew a grant's access token on one replica, while the others wait for the result."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from sabar.contracts.failures import RECONNECT_NEEDED, THROTTLED, SabarError
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.oauth.discovery import discover, settings_of
from sabar.runtime.oauth.states import EXPIRED, NOT_CONNECTED, TOKEN_REFUSED
from sabar.runtime.oauth.token_server import Refused, TokenServer
from sabar.runtime.security.secrets import Credentials, new_token
from sabar.runtime.storage.grants import SHARED, Grant, GrantKey, Grants, Refusal, Term, Tokens
from sabar.sdk import Network

LEASE_SECONDS = 15.0
"""Long, since a second refresh with the same token makes many servers revoke the grant."""
_LOOK_SECONDS = 0.1
_REFUSED_CLIENT_SECONDS = 30
"""How long a refusal of the client stands before the token server is asked again."""


def changed_meanwhile(key: GrantKey) -> SabarError:
    """The call starts over at no cost, since a new token must not go to an old address."""
    message = f"The connection '{key.connection}' changed meanwhile"
    return SabarError(THROTTLED, message, retryable=True, retry_after=1)


def is_fresh(grant: Grant, credentials: Credentials, secret_version: str) -> bool:
    """True if its access token can be sent without asking for another."""
    state, is_personal = grant.state, settings_of(credentials).grant == "authorization_code"
    refusal = state.standing_refusal(secret_version)
    if not grant.tokens or (refusal and refusal.of != "token"):
        return False
    if is_personal and not grant.tokens.refresh:
        return not state.has_expired()
    is_due = state.term.renew_at is not None and state.term.renew_at <= time.time()
    return not is_due and (is_personal or state.term.secret_version == secret_version)


@dataclass(frozen=True)
class Renewal:
    grants: Grants
    network: Network
    key: GrantKey
    credentials: Credentials
    secret_version: str
    redirect_url: str
    refused: str | None
    """The access token that a server answered with 401."""
    remember: Callable[[Grant], None]
    """Told of each grant that is read, so that its tokens are scrubbed."""
    holder: str = field(default_factory=new_token)

    async def run(self) -> str:
        """Give an access token that is stored. It must not be cancelled."""
        first = grant = await self._read()
        looked_at = watching_since = time.monotonic()
        while True:
            state, access = grant.state, grant.tokens.access if grant.tokens else None
            is_new = state.version != first.state.version and not state.refusal
            is_good = access != self.refused and is_fresh(
                grant, self.credentials, self.secret_version
            )
            if access and (is_new or is_good):
                return access
            await self._check_renewable(grant)
            if (failure := state.failure) and state.failed_at != first.state.failed_at:
                if (
                    access
                    and access != self.refused
                    and failure.retryable
                    and not state.has_expired()
                ):
                    return access  # It was being renewed early, and still works.
                raise SabarError(
                    failure.code,
                    failure.message,
                    retryable=failure.retryable,
                    retry_after=failure.retry_after,
                )
            # An outage of MongoDB runs a lease out while its holder lives, and waits to store a
            # new token. So that holder first gets some time in which MongoDB answers.
            now, grace = time.monotonic(), LEASE_SECONDS / 3
            if now - looked_at > grace:
                watching_since = now
            looked_at, evict = now, now - watching_since >= grace
            until = time.time() + LEASE_SECONDS
            if not await self.grants.take_lease(self.key, state, self.holder, until, evict=evict):
                await asyncio.sleep(_LOOK_SECONDS)
            elif not await self._renew(grant):
                raise changed_meanwhile(self.key)
            grant = await self._read()

    async def _read(self) -> Grant:
        self.remember(grant := await self.grants.read(self.key))
        return grant

    @property
    def _is_personal(self) -> bool:
        return settings_of(self.credentials).grant == "authorization_code"

    async def _check_renewable(self, grant: Grant) -> None:
        """Raise if only a person can help."""
        refusal = grant.state.standing_refusal(self.secret_version)
        if refusal and (
            refusal.of == "grant"
            or (refusal.of == "client" and time.time() < refusal.at + _REFUSED_CLIENT_SECONDS)
        ):
            raise self._refused(refusal)
        if not self._is_personal or (grant.tokens and grant.tokens.refresh):
            return
        if grant.is_unreadable and self.key.holder == SHARED:
            raise SabarError(
                "secret_unreadable",
                f"The tokens of '{self.key.connection}' need an encryption key that Sabar no "
                "longer has. Connect it again, in Connections",
            )
        if not grant.tokens or grant.state.has_expired():
            raise self._needs_person(EXPIRED if grant.tokens else NOT_CONNECTED)
        # One path's 401 does not prove that the token is dead, so other calls still try it.
        error = self._needs_person(TOKEN_REFUSED)
        mark = Refusal(of="token", message=TOKEN_REFUSED, at=time.time())
        await self.grants.fail(self.key, grant.state, error.failure, mark)
        raise error

    async def _renew(self, grant: Grant) -> bool:
        """Ask for tokens, and store the outcome. False if the grant was replaced meanwhile."""
        state, version = grant.state, new_token()
        async with self._keeping_lease():
            try:
                tokens, term = await self._ask(grant)
            except SabarError as error:
                # Settings that have never worked are a mistake to report, not a grant to wait for.
                is_refusal = isinstance(error, Refused) and state.version
                mark = self._refusal(error) if is_refusal else None
                failure = (self._refused(mark) if mark else error).failure
                return await retry_on_outage(
                    lambda: self.grants.fail(self.key, state, failure, mark)
                )
            term = term.model_copy(update={"secret_version": self.secret_version})
            # The old refresh token may be spent, so the new one must outlast an outage.
            return await retry_on_outage(
                lambda: self.grants.renew(self.key, state, tokens, term, version)
            )

    async def _ask(self, grant: Grant) -> tuple[Tokens, Term]:
        credentials, found = self.credentials, grant.tokens.client if grant.tokens else None
        if not (self._is_personal or (found and not grant.state.failure)):
            found = await discover(credentials, self.network, self.redirect_url, grant)
            if found and found != grant.registration:
                await self.grants.register(self.key, found)
        server = TokenServer.of(self.network, settings_of(credentials), credentials.secret, found)
        return await server.renew(grant.tokens)

    def _refusal(self, error: SabarError) -> Refusal:
        is_gone = self._is_personal and isinstance(error, Refused) and error.grant_is_gone
        return Refusal(
            of="grant" if is_gone else "client",
            message=error.failure.message,
            at=time.time(),
            secret_version=self.secret_version,
        )

    def _refused(self, refusal: Refusal) -> SabarError:
        if refusal.of == "client" and self.key.holder != SHARED:
            # Asking the person to consent again would mend nothing.
            return SabarError("oauth_refused", refusal.message)
        return self._needs_person(refusal.message, is_of_client=refusal.of == "client")

    def _needs_person(self, reason: str, *, is_of_client: bool = False) -> SabarError:
        name = self.key.connection
        message = f"Correct the secret of '{name}', in Connections. {reason}"
        if self._is_personal:
            message = f"Someone must connect '{name}', in Connections. {reason}"
        # A mounted secret is corrected with no edit of the connection, which would wake the run.
        is_mounted = "secret" in self.credentials.connection.secret_files
        again = _REFUSED_CLIENT_SECONDS if is_mounted and is_of_client else None
        return SabarError(RECONNECT_NEEDED, message, retry_after=again)

    @asynccontextmanager
    async def _keeping_lease(self) -> AsyncIterator[None]:
        async def keep() -> None:
            while True:
                await asyncio.sleep(LEASE_SECONDS / 5)
                with suppress(Exception):  # The next try may get through.
                    await self.grants.extend_lease(
                        self.key, self.holder, time.time() + LEASE_SECONDS
                    )

        keeper = asyncio.create_task(keep())
        try:
            yield
        finally:
            keeper.cancel()
