"""The installation's settings for single sign-on, which also say whether passwords work."""

import time
from datetime import datetime

from sabar.contracts.access import PLATFORM
from sabar.contracts.base import Contract
from sabar.contracts.failures import SabarError
from sabar.contracts.people import Membership
from sabar.contracts.sso import Profile, SsoSettings
from sabar.runtime.security.secrets import new_token
from sabar.runtime.storage.database import Database

_ONLY = {"_id": "sso"}


class SsoTrial(Contract):
    """How a sign-in that was only tried went."""

    at: datetime
    error: str | None = None
    profile: Profile | None = None
    roles: tuple[Membership, ...] = ()
    warnings: tuple[str, ...] = ()


class SsoConfig(Contract):
    settings: SsoSettings
    secret: str | None = None
    """Sealed, or a reference to a mounted file."""
    passwords: bool = True
    provider_changed_at: float
    """A sign-in from before this does not show that the present settings work."""
    revision: str = ""
    trial: SsoTrial | None = None


class SsoConfigs:
    """The store of that one document."""

    def __init__(self, database: Database) -> None:
        self._table = database.table("sso").of(PLATFORM)

    async def find(self) -> SsoConfig | None:
        stored = await self._table.get(_ONLY)
        return SsoConfig.model_validate(stored) if stored else None

    async def get(self) -> SsoConfig:
        if config := await self.find():
            return config
        raise SabarError("not_found", "Single sign-on is not set up")

    async def find_without_mappings(self) -> SsoConfig | None:
        """For the check of a session, which is made often."""
        stored = await self._table.get(_ONLY, {"settings.mappings": 0, "trial": 0})
        return SsoConfig.model_validate(stored) if stored else None

    async def require_passwords(self) -> None:
        if await self._table.count(_ONLY | {"passwords": False}):
            raise SabarError("forbidden", "Passwords are turned off. Use single sign-on")

    async def replace(self, seen: SsoConfig | None, new: SsoConfig) -> SsoConfig:
        """Store new settings, unless someone changed them since they were `seen`."""
        new = new.model_copy(update={"revision": f"{time.time_ns():x}{new_token()[:8]}"})
        fields = new.model_dump(mode="json")
        if seen is None:
            stored = await self._table.insert(_ONLY | fields)
        else:
            # A secret that was resealed meanwhile must not go back to the old key.
            query = _ONLY | {"revision": seen.revision, "secret": seen.secret}
            stored = bool(await self._table.update(query, {"$set": fields}))
        if not stored:
            raise changed_meanwhile()
        return new

    async def delete(self, seen: SsoConfig) -> None:
        if not await self._table.delete(_ONLY | {"revision": seen.revision}):
            raise changed_meanwhile()

    async def note_trial(self, revision: str, trial: SsoTrial) -> None:
        change = {"$set": {"trial": trial.model_dump(mode="json")}}
        await self._table.update(_ONLY | {"revision": revision}, change)

    async def replace_secret(self, seen: str, new: str) -> bool:
        return bool(await self._table.update(_ONLY | {"secret": seen}, {"$set": {"secret": new}}))


def changed_meanwhile() -> SabarError:
    return SabarError(
        "conflict", "The settings of single sign-on were changed meanwhile. Start again"
    )
