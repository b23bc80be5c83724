"""Store what the provider has just said of a person who has an account."""

import time
from dataclasses import dataclass

from sabar.contracts.access import PLATFORM, SYSTEM
from sabar.contracts.sso import Profile, SsoSettings
from sabar.runtime.security.secrets import new_token
from sabar.runtime.storage.audit import Audit
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.identities import Identities, Identity
from sabar.runtime.storage.users import Account, Users
from sabar_api.people.links import Links
from sabar_api.sso.code_flow import Proof
from sabar_api.sso.mapped_roles import MappedRoles


@dataclass(frozen=True)
class Confirmations:
    identities: Identities
    users: Users
    links: Links
    roles: MappedRoles
    audit: Audit

    async def at_sign_in(self, account: Account, proof: Proof) -> None:
        settings, token = proof.config.settings, proof.sealed_refresh_token
        account = await self._follow_address(account, proof.profile)
        while seen := await self.identities.of_subject(settings.issuer, proof.profile.subject):
            fields = _confirmed(seen, account, proof.profile, settings)
            fields |= {"signed_in_at": time.time(), "client_id": settings.client_id}
            # Google gives a refresh token only at the first consent, so an earlier one is kept.
            if token or not seen.belongs_to(settings):
                fields |= {"refresh_token": token, "grant": new_token()}
            if await self.identities.change(seen, fields):
                break
        await self.roles.settle(account.id)

    async def at_recheck(self, seen: Identity, profile: Profile, settings: SsoSettings) -> None:
        """A sign-in that came meanwhile knows better, and wins."""
        if account := await self.users.find(seen.user):
            account = await self._follow_address(account, profile)
            await self.identities.change(seen, _confirmed(seen, account, profile, settings))

    async def _follow_address(self, account: Account, profile: Profile) -> Account:
        """Take a new verified address, unless another account has it."""
        email = profile.verified_email
        if email is None or email == account.email or await self.users.find(email):
            return account
        details = {"from": account.email}
        async with self.audit.recording(
            PLATFORM, SYSTEM, "user.address_changed", email, details
        ) as entry:
            # A reset link names an address, which someone else may come to have.
            await self.links.revoke_matching(PLATFORM, {"email": account.email})
            renamed = await self.users.change_email(account, email)
            entry.changed = renamed is not None
        return renamed or account


def _confirmed(
    seen: Identity, account: Account, profile: Profile, settings: SsoSettings
) -> Document:
    fields: Document = {
        "groups": profile.groups,
        "address_verified": seen.address_verified or profile.verified_email == account.email,
        "confirmed_at": time.time(),
        "problem": None,
    }
    # Sessions that had lapsed must not come back to life.
    return fields if seen.is_confirmed(settings) else fields | {"epoch": new_token()}
