"""Ask the provider again about each person, so that a removed group does not wait for a sign-in."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

import structlog

from sabar.contracts.access import PLATFORM, SYSTEM, Role
from sabar.contracts.failures import SabarError
from sabar.contracts.sso import GRANT_GONE, PROVIDER_SECONDS, AskProvider
from sabar.runtime.hosting.caches import Caches
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.storage.audit import Audit
from sabar.runtime.storage.identities import Identities, Identity
from sabar.runtime.storage.sso_config import SsoConfig, SsoConfigs
from sabar.runtime.storage.users import Users
from sabar_api.people.departures import Departures
from sabar_api.sso.confirmations import Confirmations
from sabar_api.sso.mapped_roles import MappedRoles
from sabar_api.sso.provider import ask_provider

log = structlog.get_logger()

_AT_ONCE = 8
_SETTLED_AT_ONCE = 100
_LEASE_SECONDS = PROVIDER_SECONDS + 20
_LONGEST_PAUSE_SECONDS = 15
_UNUSED_PAUSE_SECONDS = 60
_RETRY_SECONDS = 60


@dataclass(frozen=True)
class Rechecks:
    configs: SsoConfigs
    identities: Identities
    users: Users
    confirmations: Confirmations
    roles: MappedRoles
    departures: Departures
    audit: Audit
    caches: Caches
    bus: Bus
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when the settings change."""

    async def run(self) -> None:
        while True:
            self.woken.clear()
            if pause := await retry_on_outage(self.do_due):
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.woken.wait(), pause)

    async def do_due(self) -> float:
        """Do one round, and give the seconds to wait before the next."""
        settled = await self.roles.settle_some(_SETTLED_AT_ONCE)
        config, due = await self.configs.find_without_mappings(), list[Identity]()
        if config is None:
            return 0 if settled else _UNUSED_PAUSE_SECONDS
        while len(due) < _AT_ONCE and (each := await self.identities.take_due(_LEASE_SECONDS)):
            due.append(each)
        await asyncio.gather(*(self._recheck(each, config) for each in due))
        if settled or due:
            return 0
        return min(config.settings.recheck_every / 4, _LONGEST_PAUSE_SECONDS)

    async def _recheck(self, seen: Identity, config: SsoConfig) -> None:
        asked = AskProvider(sso="recheck", revision=config.revision, user=seen.user)
        try:
            profile = (await ask_provider(self.bus, asked)).profile
        except SabarError as error:
            if error.failure.code != GRANT_GONE:
                # An outage says nothing of the person, whose last answer counts until it lapses.
                log.warning(
                    "a person could not be checked", user=seen.user, code=error.failure.code
                )
                pause = min(_RETRY_SECONDS, config.settings.recheck_every)
                await self.identities.retry_later(seen.user, pause, str(error))
                return
            await self._cut_off(seen, str(error))
        else:
            assert profile
            await self.confirmations.at_recheck(seen, profile, config.settings)
        await self.roles.settle(seen.user)
        await self.identities.release(seen.user)

    async def _cut_off(self, seen: Identity, reason: str) -> None:
        """The provider does not say whether it has disabled them or only ended their session."""
        if (account := await self.users.find(seen.user)) is None:
            return
        async with self.audit.recording(
            PLATFORM, SYSTEM, "user.cut_off", account.email, {"reason": reason}
        ) as entry:
            changed = await self.identities.change(seen, {**seen.refused(), "problem": reason})
            entry.changed = changed is not None
        if changed:
            await self.caches.announce_change()
            for place in await self.users.places(account):
                if place.mapped_role is Role.OWNER and place.given_role is not Role.OWNER:
                    await self.departures.withdraw_invitations(place)
