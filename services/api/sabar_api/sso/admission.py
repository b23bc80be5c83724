"""Decide which account a person at the provider opens, and whether they may come in."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from sabar.contracts.access import PLATFORM
from sabar.contracts.failures import SabarError
from sabar.contracts.sso import Profile
from sabar.runtime.hosting.caches import Caches
from sabar.runtime.security.secrets import new_token
from sabar.runtime.storage.audit import Audit
from sabar.runtime.storage.identities import Identities, Identity
from sabar.runtime.storage.users import Account, Users
from sabar_api.people.accounts import Accounts
from sabar_api.people.departures import Departures
from sabar_api.people.links import Link, Links
from sabar_api.sso.attempts import Purpose
from sabar_api.sso.code_flow import Proof
from sabar_api.sso.confirmations import Confirmations


@dataclass(frozen=True)
class Admitted:
    account: Account
    identity: Identity
    org: str | None = None
    """The one that an invitation has just let them into."""
    taken_over: bool = False
    """The account was there, and has lost its password and its linked accounts."""


@dataclass(frozen=True)
class Admission:
    identities: Identities
    users: Users
    accounts: Accounts
    links: Links
    confirmations: Confirmations
    departures: Departures
    audit: Audit
    caches: Caches

    async def sign_in(self, proof: Proof, purpose: Purpose) -> Admitted:
        account, taken_over = await self._linked_account(proof), False
        if purpose.user:
            await self._check_same(purpose.user, account, proof.profile)
        link = await self.links.invitation(purpose.invitation) if purpose.invitation else None
        if account is None:
            account, taken_over = await self._account_by_address(proof, link)
        await self.confirmations.at_sign_in(account, proof)
        account = await self.users.get(account.id)
        if link:
            _check_invited(link, account.email)
        invitations = [link] if link else await self._needed_invitations(account, proof.profile)
        for each in invitations:
            assert each.role
            await self.links.consume(each)
            await self.accounts.join(each, account, each.org, each.role)
        if not await self._has_place(account):
            raise no_place(proof.profile)
        org = invitations[0].org if invitations else None
        return Admitted(account, await self._identity_of(account, proof), org, taken_over)

    async def link(self, proof: Proof, account: Account) -> Admitted:
        """Link an account by the act of a person who is signed in to it, whatever its address."""
        other, email = await self._linked_account(proof), proof.profile.verified_email
        if other and other.id == account.id:
            return await self.sign_in(proof, Purpose())
        other = other or (await self.users.find(email) if email else None)
        if other and other.id != account.id:
            message = f"At the provider you are {other.email}, which is another account here"
            raise SabarError("sso_other_account", message)
        await self._check_free(account, proof)
        async with self.audit.recording(
            PLATFORM, account.acting(), "user.linked", account.email, _about(proof, "own_act")
        ):
            # Whoever made the account may know its password. An administrator needs a way in.
            if not account.platform_admin:
                await self._drop_password(account)
            await self._add_identity(account, proof)
        await self.confirmations.at_sign_in(account, proof)
        return Admitted(await self.users.get(account.id), await self._identity_of(account, proof))

    async def _check_same(self, user: str, linked: Account | None, profile: Profile) -> None:
        """Another person's session would take the place of a page that has unsaved work."""
        email = profile.verified_email
        account = linked or (await self.users.find(email) if email else None)
        if account is None or account.id != user:
            raise SabarError(
                "sso_other_person",
                "You signed in at the provider as someone else. Use the same account as before",
            )

    async def _linked_account(self, proof: Proof) -> Account | None:
        issuer = proof.config.settings.issuer
        if (identity := await self.identities.of_subject(issuer, proof.profile.subject)) is None:
            return None
        if (account := await self.users.find(identity.user)) is None:
            await self.identities.delete(identity.user)
        return account

    async def _account_by_address(self, proof: Proof, link: Link | None) -> tuple[Account, bool]:
        """Make or take over the account of a verified address. A refusal changes nothing."""
        profile = proof.profile
        if (email := profile.verified_email) is None:
            raise unverified(profile)
        if link:
            _check_invited(link, email)
        account = await self.users.find(email)
        earlier = await self._check_free(account, proof) if account else None
        if not (
            proof.config.settings.roles_of(profile.groups)
            or (account and await self._has_place(account))
            or await self.links.invitations_to(email)
        ):
            raise no_place(profile)
        if account is None:
            account = await self.accounts.add(email, profile.name, "")
            await self._add_identity(account, proof)
            return account, False
        # Anyone may have made it under this address, unless an earlier provider vouched for it.
        is_doubtful = not (earlier and earlier.address_verified)
        async with self.audit.recording(
            PLATFORM, account.acting(), "user.linked", email, _about(proof, "verified_address")
        ):
            # Before the link, so that no crash leaves both people with a way in.
            if is_doubtful:
                await self._drop_password(account)
                for place in await self.users.places(account):
                    await self.departures.unlink_accounts(place.org, account.id)
            await self._add_identity(account, proof)
        return account, is_doubtful

    async def _check_free(self, account: Account, proof: Proof) -> Identity | None:
        """Give the identity that the account had at an earlier provider, if any."""
        earlier = await self.identities.of_user(account.id)
        if earlier and earlier.belongs_to(proof.config.settings):
            raise SabarError(
                "sso_address_taken",
                f"The account of {account.email} belongs to another person at the provider. Ask a "
                "platform administrator to remove it or to unlink it",
            )
        return earlier

    async def _add_identity(self, account: Account, proof: Proof) -> None:
        settings = proof.config.settings
        earlier = await self.identities.of_user(account.id)
        identity = Identity(
            user=account.id,
            issuer=settings.issuer,
            subject=proof.profile.subject,
            client_id=settings.client_id,
            groups=proof.profile.groups,
            address_verified=proof.profile.verified_email == account.email,
            confirmed_at=time.time(),
            epoch=new_token(),
        )
        if earlier is None:
            is_stored = await self.identities.add(identity)
        else:
            fields = identity.model_dump(exclude={"version"})
            is_stored = not earlier.belongs_to(settings) and bool(
                await self.identities.change(earlier, fields)
            )
        if not is_stored:
            raise _linked_meanwhile()

    async def _drop_password(self, account: Account) -> None:
        await self.links.revoke_matching(PLATFORM, {"email": account.email})
        await self.users.drop_password(account)
        await self.caches.announce_change()

    async def _needed_invitations(self, account: Account, profile: Profile) -> Sequence[Link]:
        """Someone who is invited and has no other way in need not find the link."""
        if profile.verified_email != account.email or await self._has_place(account):
            return ()
        return await self.links.invitations_to(account.email)

    async def _has_place(self, account: Account) -> bool:
        # No group makes or unmakes a platform administrator, so no mapping can lock one out.
        return account.platform_admin or bool(await self.users.memberships(account))

    async def _identity_of(self, account: Account, proof: Proof) -> Identity:
        identity = await self.identities.of_user(account.id)
        if identity and identity.subject == proof.profile.subject:
            return identity
        raise _linked_meanwhile()


def unverified(profile: Profile) -> SabarError:
    message = "The provider gave no e-mail address for you. Ask its administrator"
    if profile.email:
        message = (
            f"The provider has not verified the address {profile.email}. Verify it there, or ask "
            "its administrator"
        )
    return SabarError("sso_unverified", message)


def no_place(profile: Profile) -> SabarError:
    message = "None of your groups gives access to Sabar. Ask an administrator"
    if profile.groups_state == "too_many":
        message = "You are in too many groups for the provider to send them. Ask its administrator"
    return SabarError("sso_no_access", message)


def _check_invited(link: Link, email: str) -> None:
    if link.email != email:
        message = f"This invitation is for {link.email}, and you signed in as {email}"
        raise SabarError("sso_other_address", message)


def _linked_meanwhile() -> SabarError:
    return SabarError("conflict", "The account changed meanwhile. Sign in again")


def _about(proof: Proof, by: str) -> dict[str, str]:
    return {"issuer": proof.config.settings.issuer, "subject": proof.profile.subject, "by": by}
