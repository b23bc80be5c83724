"""Sign-ins that have gone to the provider and have yet to come back."""

import hmac
import time
from datetime import UTC, datetime
from typing import Literal

from sabar.contracts.access import PLATFORM, Actor
from sabar.contracts.base import Contract
from sabar.contracts.failures import SabarError
from sabar.runtime.security.secrets import digest_of
from sabar.runtime.storage.database import Database

ATTEMPT_SECONDS = 900


class Purpose(Contract):
    """What is to follow once the provider has said who the person is."""

    kind: Literal["sign_in", "link", "trial"] = "sign_in"
    return_to: str | None = None
    """Without it, the sign-in is in a window of its own, which then says that it can be closed."""
    org: str | None = None
    invitation: str | None = None
    """The link's id."""
    user: str | None = None
    """The account to link, or the only one that may sign in."""
    by: Actor | None = None
    """Who began a trial."""
    language: str | None = None
    secure: bool = False


class Attempt(Contract):
    purpose: Purpose
    issuer: str
    client_id: str
    redirect_url: str
    sealed_code: str
    """A `Code` that has its verifier and its nonce."""


class SsoAttempts:
    """The store of attempts. Only the digests of a state and of a browser's cookie are kept."""

    def __init__(self, database: Database) -> None:
        self._table = database.table("sso_attempts")
        self._attempts = self._table.of(PLATFORM)

    async def prepare(self) -> None:
        await self._table.unscoped.create_index("drop_at", expireAfterSeconds=0)

    async def begin(self, state: str, browser: str | None, attempt: Attempt) -> None:
        """Without a `browser`, any may finish it."""
        end = time.time() + ATTEMPT_SECONDS
        await self._attempts.insert(
            {
                **attempt.model_dump(mode="json"),
                "_id": digest_of(state),
                "browser": browser and digest_of(browser),
                "expires_at": end,
                "drop_at": datetime.fromtimestamp(end, UTC),
            }
        )

    async def take(self, state: str, browser: str) -> Attempt:
        """Use an attempt up. Of several replicas that try at once, one succeeds."""
        query = {"_id": digest_of(state), "expires_at": {"$gt": time.time()}}
        stored = await self._attempts.get(query)
        if (
            stored
            and stored["browser"]
            and not hmac.compare_digest(stored["browser"], digest_of(browser))
        ):
            message = "This sign-in began in another browser, or cookies are blocked. Start again"
            raise SabarError("sso_other_browser", message)
        if not (stored and await self._attempts.delete(query)):
            raise SabarError(
                "sso_spent", "This sign-in was already used or has expired. Start again"
            )
        return Attempt.model_validate(stored)
