"""Give each call its access token. The calls of a process share one read and one renewal."""

import asyncio
import contextvars
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

from cachetools import LRUCache

from sabar.contracts.consents import CALLBACK_PATH
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.runtime.hosting.outages import is_outage
from sabar.runtime.oauth.network import SignInNetwork
from sabar.runtime.oauth.renewal import Renewal, changed_meanwhile, is_fresh
from sabar.runtime.oauth.token_server import ANSWER_SECONDS
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import Credentials
from sabar.runtime.storage.cache import FRESH_SECONDS
from sabar.runtime.storage.grants import SHARED, Grant, GrantKey, Grants

WAIT_SECONDS = 20.0
"""The longest that a request waits for a token. A block's own timeout stands still meanwhile."""
_PATIENCE_SECONDS = 2.0
_MOST_REMEMBERED = 24

Reload = Callable[[], Awaitable[Credentials]]


@dataclass
class _Memory:
    """What this process knows of one grant."""

    grant: Grant = field(default_factory=Grant)
    stale_at: float = 0
    secrets: tuple[str, ...] = ()
    renewal: asyncio.Task[str] | None = None

    def remember(self, grant: Grant) -> None:
        self.grant, self.stale_at = grant, time.monotonic() + FRESH_SECONDS
        stored = grant.tokens.secrets if grant.tokens else ()
        self.secrets = tuple(dict.fromkeys((*stored, *self.secrets)))[:_MOST_REMEMBERED]


class AccessTokens:
    def __init__(
        self, grants: Grants, egress: Egress, limits: Limits, public_url: object = None
    ) -> None:
        self._grants = grants
        self._egress = egress
        self._limits = limits
        self._redirect_url = str(public_url or "").rstrip("/") + CALLBACK_PATH
        self._memories: LRUCache[GrantKey, _Memory] = LRUCache(10_000)
        self._renewals: set[asyncio.Task[str]] = set()

    def source(self, key: GrantKey, secret_version: str, reload: Reload) -> "GrantTokens":
        """`reload` gives the connection as it is stored now."""
        memory = self._memories.setdefault(key, _Memory())
        return GrantTokens(key, secret_version, reload, memory, self)

    def for_each_person(
        self, key: GrantKey, secret_version: str, reload: Reload
    ) -> "EachPersonsTokens":
        return EachPersonsTokens(key, secret_version, reload, self)

    def forget(self) -> None:
        """Read every grant again before its next use."""
        for memory in self._memories.values():
            memory.stale_at = 0

    async def close(self) -> None:
        """Let the renewals that have begun store their tokens."""
        if self._renewals:
            await asyncio.wait(self._renewals, timeout=ANSWER_SECONDS)

    def begin_renewal(self, source: "GrantTokens", refused: str | None) -> asyncio.Task[str]:
        # A task of its own, so that no run's timeout or cancellation reaches it.
        task = asyncio.create_task(self._renew(source, refused), context=contextvars.Context())
        self._renewals.add(task)
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Task[str]) -> None:
        self._renewals.discard(task)
        if not task.cancelled():
            task.exception()  # Everyone who waited for it may have left.

    async def _renew(self, source: "GrantTokens", refused: str | None) -> str:
        key = source.key
        try:
            # The caller's copy may be old, and a secret that was replaced must mark nothing.
            credentials = await source.reload()
            if isinstance(credentials.tokens, EachPersonsTokens) and key.holder != SHARED:
                credentials = credentials.tokens.of(key.holder, credentials)
            current = credentials.tokens
            if not (isinstance(current, GrantTokens) and current.key == key):
                raise changed_meanwhile(key)
            return await Renewal(
                self._grants,
                SignInNetwork(self._egress, self._limits, credentials),
                key,
                credentials,
                current.secret_version,
                self._redirect_url,
                refused,
                source.memory.remember,
            ).run()
        except Exception as error:
            if not is_outage(error):
                raise
            message = f"The tokens of '{key.connection}' cannot be read while MongoDB is away"
            raise SabarError("unavailable", message, retryable=True) from None


@dataclass(frozen=True)
class GrantTokens:
    """The `TokenSource` of one grant."""

    key: GrantKey
    secret_version: str
    reload: Reload = field(compare=False, repr=False)
    memory: _Memory = field(compare=False, repr=False)
    owner: AccessTokens = field(compare=False, repr=False)

    @property
    def secrets(self) -> tuple[str, ...]:
        return self.memory.secrets

    async def token(self, credentials: Credentials) -> str:
        grant, is_recent = self.memory.grant, time.monotonic() < self.memory.stale_at
        if grant.tokens and is_recent and is_fresh(grant, credentials, self.secret_version):
            return grant.tokens.access
        renewing = asyncio.create_task(self._renewed(None))
        try:
            # A slow token server need not hold up a call while the old token still works.
            await asyncio.wait([renewing], timeout=_PATIENCE_SECONDS)
            grant = self.memory.grant
            if not renewing.done() and grant.tokens and _still_works(grant):
                return grant.tokens.access
            return await renewing
        finally:
            renewing.cancel()

    async def replace(self, refused: str) -> None:
        await self._renewed(refused)

    async def _renewed(self, refused: str | None) -> str:
        memory = self.memory
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                while True:
                    task = memory.renewal
                    if is_own := task is None or task.done():
                        task = memory.renewal = self.owner.begin_renewal(self, refused)
                    assert task
                    token = await _result(task)
                    # Another call's renewal did not know that this token was refused.
                    if is_own or token != refused:
                        return token
        except TimeoutError:
            message = f"No token for '{self.key.connection}' came in time"
            raise SabarError("oauth_unavailable", message, retryable=True) from None


def needs_speaker(name: str) -> SabarError:
    return SabarError(
        "speaker_needed",
        f"'{name}' acts with each person's own account, so it works only for a message from a "
        "known person: in Slack, Telegram or WhatsApp, or signed in on the chat page",
    )


@dataclass(frozen=True)
class EachPersonsTokens:
    """The `TokenSource` of a `per_user` connection. It gives none until a person is named."""

    key: GrantKey
    secret_version: str
    reload: Reload = field(compare=False, repr=False)
    owner: AccessTokens = field(compare=False, repr=False)

    @property
    def secrets(self) -> tuple[str, ...]:
        return ()

    def of(self, holder: str, credentials: Credentials) -> Credentials:
        """They equal no other person's, so no pooled client passes from one to the next."""
        key = replace(self.key, holder=holder)
        return replace(credentials, tokens=self.owner.source(key, self.secret_version, self.reload))

    async def token(self, credentials: Credentials) -> str:
        raise needs_speaker(self.key.connection)

    async def replace(self, refused: str) -> None:
        raise needs_speaker(self.key.connection)


def _still_works(grant: Grant) -> bool:
    """True for a token that is being renewed only because it will expire soon."""
    term = grant.state.term
    is_early = (term.renew_at or math.inf) <= time.time() < (term.expires_at or 0) - 1
    return is_early and not grant.state.refusal


async def _result(renewal: asyncio.Task[str]) -> str:
    try:
        return await asyncio.shield(renewal)
    except SabarError as error:
        # A copy for each caller, as those above change an error in place.
        failure = error.failure
        raise SabarError(
            failure.code,
            failure.message,
            retryable=failure.retryable,
            retry_after=failure.retry_after,
        ) from None
