"""Bring a person's memberships in line with their groups. It can be repeated at any point."""

from dataclasses import dataclass

from sabar.contracts.access import SYSTEM, Role
from sabar.contracts.base import Json
from sabar.contracts.people import Member
from sabar.contracts.sso import SsoSettings
from sabar.runtime.hosting.caches import Caches
from sabar.runtime.storage.audit import Audit
from sabar.runtime.storage.identities import Identities, Identity
from sabar.runtime.storage.sso_config import SsoConfig, SsoConfigs
from sabar.runtime.storage.users import Account, Users, higher
from sabar_api.people.departures import Departures


@dataclass(frozen=True)
class _Roles:
    given: Role | None
    mapped: Role | None
    suspended: bool

    @property
    def role(self) -> Role | None:
        return higher(self.given, self.mapped)

    @classmethod
    def of(cls, member: Member | None) -> "_Roles":
        if member is None:
            return cls(None, None, False)
        return cls(member.given_role, member.mapped_role, member.suspended)

    def with_mapped(self, role: Role | None, *, confirmed: bool) -> "_Roles":
        if confirmed:
            return _Roles(self.given, role, False)
        # Suspended, not removed, so that an outage costs nobody their linked accounts.
        if role and self.mapped and not self.given:
            return _Roles(None, role, True)
        return _Roles(self.given, None, False)


@dataclass(frozen=True)
class MappedRoles:
    configs: SsoConfigs
    identities: Identities
    users: Users
    departures: Departures
    audit: Audit
    caches: Caches

    async def settle(self, user: str) -> None:
        """Whoever writes last sees that the settings or the groups have changed, and goes again."""
        while not await self._settle_once(user):
            pass

    async def settle_some(self, most: int) -> int:
        """Settle those whom a change or the clock has left behind, and count them."""
        config = await self.configs.find_without_mappings()
        behind = await self.identities.unsettled(config.revision if config else "", most)
        for user in behind:
            await self.settle(user)
        return len(behind)

    async def unlink(self, user: str) -> None:
        """Remove an account's identity, with the roles and the sessions that came of it."""
        # Emptied first, so that a crash leaves no mapped role that nothing would take away.
        while identity := await self.identities.of_user(user):
            if await self.identities.change(identity, {"groups": [], **identity.refused()}):
                await self.settle(user)
                await self.identities.delete(user)
        await self.settle(user)
        await self.caches.announce_change()

    async def _settle_once(self, user: str) -> bool:
        config, identity = await self.configs.find(), await self.identities.of_user(user)
        account = await self.users.find(user)
        if account and not await self._reconcile(account, config, identity):
            return False
        if not (account and config):
            await self.identities.delete(user)
            return True
        if identity is None:
            return await self.identities.of_user(user) is None
        due_at, lapses_at = _next_times(identity, config.settings)
        marked = await self.identities.mark_settled(identity, config.revision, due_at, lapses_at)
        latest = await self.configs.find_without_mappings()
        return marked and latest is not None and latest.revision == config.revision

    async def _reconcile(
        self, account: Account, config: SsoConfig | None, identity: Identity | None
    ) -> bool:
        """False if something changed meanwhile."""
        wanted, confirmed = dict[str, Role](), False
        if config and identity and identity.address_verified:
            wanted = config.settings.roles_of(identity.groups)
            confirmed = identity.is_confirmed(config.settings)
        places = {each.org: each for each in await self.users.places(account)}
        is_whole, changed = True, False
        for org in sorted(places.keys() | wanted.keys()):
            member = places.get(org)
            roles = _Roles.of(member).with_mapped(wanted.get(org), confirmed=confirmed)
            if roles != _Roles.of(member) or (member and member.email != account.email):
                is_whole &= await self._change(org, account, member, roles)
                changed = True
        if changed:
            if identity and not (account.platform_admin or await self.users.memberships(account)):
                await self.identities.end_sessions(account.id)
            await self.caches.announce_change()
        return is_whole

    async def _change(self, org: str, account: Account, member: Member | None, new: _Roles) -> bool:
        action, details = _entry(_Roles.of(member), new)
        async with self.audit.recording(org, SYSTEM, action, account.email, details) as entry:
            if member and member.role is Role.OWNER and new.role is not Role.OWNER:
                await self.departures.withdraw_invitations(member)
            if member and new.role is None:
                await self.departures.unlink_accounts(org, member.id)
                await self.departures.withdraw_invitation_to(member)
            done = await self.users.set_roles(
                org, account, member, given=new.given, mapped=new.mapped, suspended=new.suspended
            )
            entry.changed = done and new != _Roles.of(member)
        return done


def _entry(old: _Roles, new: _Roles) -> tuple[str, dict[str, Json]]:
    if old.role is None:
        return "member.joined", {"role": new.role, "by": "groups"}
    if new.role is None:
        return "member.removed", {"role": old.role, "by": "groups"}
    if old.suspended != new.suspended:
        return "member.suspended" if new.suspended else "member.resumed", {"role": new.role}
    return "member.changed", {
        "from": old.role,
        "to": new.role,
        "mapped_role": new.mapped,
        "by": "groups",
    }


def _next_times(identity: Identity, settings: SsoSettings) -> tuple[float | None, float | None]:
    """When to ask the provider again, and when its last answer stops counting."""
    can_ask = settings.enabled and identity.refresh_token and identity.belongs_to(settings)
    return (
        identity.confirmed_at + settings.recheck_every if can_ask else None,
        identity.confirmed_at + settings.lifetime if identity.is_confirmed(settings) else None,
    )
