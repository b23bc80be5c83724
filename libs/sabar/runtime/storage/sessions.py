"""Browsers that are signed in. Only the digest of a cookie is stored."""

import hmac
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Literal

from sabar.contracts.access import PLATFORM, Principal
from sabar.contracts.failures import SabarError
from sabar.runtime.security.secrets import digest_of, new_token
from sabar.runtime.storage.cache import Cache
from sabar.runtime.storage.database import Database, Document
from sabar.runtime.storage.identities import Identities, Identity
from sabar.runtime.storage.sso_config import SsoConfigs
from sabar.runtime.storage.users import Account, Users

Method = Literal["password", "sso", "recovery"]
"""How a session began."""


@dataclass(frozen=True)
class Session:
    token: str = field(repr=False)
    account: Account = field(repr=False)
    principal: Principal | None
    """None while the user has no place in the organisation."""
    method: Method = "password"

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
        self._sso = SsoConfigs(database)
        self._identities = Identities(database)
        self.cache: Cache[tuple[str, str | None], Session] = Cache(lambda key: self._load(*key))
        """By cookie, and by the organisation that the request names, if it names one."""

    async def prepare(self) -> None:
        await self._table.unscoped.create_index("drop_at", expireAfterSeconds=0)

    async def begin(
        self,
        account: Account,
        org: str | None,
        seconds: int,
        method: Method = "password",
        identity: Identity | None = None,
    ) -> Session:
        token = new_token()
        document = {
            "_id": digest_of(token),
            "user": account.id,
            "epoch": account.epoch,
            "method": method,
            "identity_epoch": identity and identity.epoch,
            "chosen": org,
            "expires_at": time.time() + seconds,
            "drop_at": datetime.now(UTC) + timedelta(seconds=seconds),
        }
        await self._sessions.insert(document)
        return await self._load(token)

    async def find(self, token: str) -> Session | None:
        """Read a session as it is now, not from the cache."""
        try:
            return await self._load(token)
        except SabarError:
            return None

    async def choose(self, session: Session, org: str) -> Session:
        """Set the organisation that a session acts in."""
        await self._sessions.update({"_id": digest_of(session.token)}, {"$set": {"chosen": org}})
        return await self._load(session.token)

    async def end(self, token: str) -> None:
        await self._sessions.delete({"_id": digest_of(token)})

    async def end_those_by_password(self) -> None:
        await self._sessions.delete({"method": {"$in": ["password", None]}})

    async def _load(self, token: str, named: str | None = None) -> Session:
        query = {"_id": digest_of(token), "expires_at": {"$gt": time.time()}}
        stored = await self._sessions.get(query)
        account = await self._users.find(stored["user"]) if stored else None
        if not stored or not account or not await self._holds(stored, account):
            raise SabarError("unauthenticated", "The session is over. Sign in again")
        org = named or stored["chosen"]
        member = await self._users.member(org, account.id) if org else None
        actor = account.acting(member.role if member else None)
        principal = Principal(**actor.model_dump(), org=org) if org and actor.role else None
        return Session(token, account, principal, stored.get("method", "password"))

    async def _holds(self, stored: Document, account: Account) -> bool:
        """True while what the session began with still opens the account."""
        if account.epoch != stored["epoch"]:
            return False
        if stored.get("method") == "recovery":
            return account.platform_admin
        config = await self._sso.find_without_mappings()
        if stored.get("method") != "sso":
            return config is None or config.passwords
        identity = await self._identities.of_user_without_groups(account.id)
        if not (config and identity and identity.epoch == stored["identity_epoch"]):
            return False
        return identity.is_confirmed(config.settings)
