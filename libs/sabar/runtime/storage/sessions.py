"""Browsers that are signed in. Only the digest of a cookie is stored."""

import hmac
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from sabar.contracts.access import PLATFORM, Principal
from sabar.contracts.failures import SabarError
from sabar.runtime.security.secrets import digest_of, new_token
from sabar.runtime.storage.cache import Cache
from sabar.runtime.storage.database import Database
from sabar.runtime.storage.users import Account, Users


@dataclass(frozen=True)
class Session:
    token: str = field(repr=False)
    account: Account = field(repr=False)
    principal: Principal | None
    """None while the user has no place in the organisation."""

    @property
    def csrf_token(self) -> str:
        # Bound to the organisation: a tab that still shows another must not write to this one.
        org = self.principal.org if self.principal else ""
        return hmac.new(self.token.encode(), f"csrf/{org}".encode(), "sha256").hexdigest()


class Sessions:
    """The store of browser sessions."""

    def __init__(self, database: Database, users: Users) -> None:
        self._table = database.table("sessions")
        self._sessions = self._table.of(PLATFORM)
        self._users = users
        self.cache: Cache[tuple[str, str | None], Session] = Cache(lambda key: self._load(*key))
        """By cookie, and by the organisation that the request names, if it names one."""

    async def prepare(self) -> None:
        await self._table.unscoped.create_index("drop_at", expireAfterSeconds=0)

    async def begin(self, account: Account, org: str | None, seconds: int) -> Session:
        token = new_token()
        document = {
            "_id": digest_of(token),
            "user": account.id,
            "epoch": account.epoch,
            "chosen": org,
            "expires_at": time.time() + seconds,
            "drop_at": datetime.now(UTC) + timedelta(seconds=seconds),
        }
        await self._sessions.insert(document)
        return await self._load(token)

    async def choose(self, session: Session, org: str) -> Session:
        """Set the organisation that a session acts in."""
        await self._sessions.update({"_id": digest_of(session.token)}, {"$set": {"chosen": org}})
        return await self._load(session.token)

    async def end(self, token: str) -> None:
        await self._sessions.delete({"_id": digest_of(token)})

    async def _load(self, token: str, named: str | None = None) -> Session:
        query = {"_id": digest_of(token), "expires_at": {"$gt": time.time()}}
        stored = await self._sessions.get(query)
        account = await self._users.find(stored["user"]) if stored else None
        if not stored or not account or account.epoch != stored["epoch"]:
            raise SabarError("unauthenticated", "The session is over. Sign in again")
        org = named or stored["chosen"]
        member = await self._users.member(org, account.id) if org else None
        actor = account.acting(member.role if member else None)
        principal = Principal(**actor.model_dump(), org=org) if org and actor.role else None
        return Session(token, account, principal)
