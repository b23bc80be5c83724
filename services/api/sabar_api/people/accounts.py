"""Make accounts through one-time links, and replace their passwords."""

from pydantic import SecretStr

from sabar.contracts.access import PLATFORM, Role
from sabar.runtime.hosting.caches import Caches
from sabar.runtime.storage.audit import Audit
from sabar.runtime.storage.users import Account, Users, new_account
from sabar_api.people.links import Kind, Link, Links, invalid_link
from sabar_api.people.passwords import SignInAttempts, hash_new


class Accounts:
    """Change accounts and memberships, and record each change in the audit log."""

    def __init__(
        self, users: Users, links: Links, attempts: SignInAttempts, audit: Audit, caches: Caches
    ) -> None:
        self._users = users
        self._links = links
        self._attempts = attempts
        self._audit = audit
        self._caches = caches

    async def usable_link(self, token: SecretStr, kind: Kind | None) -> Link:
        """Find the link that a token stands for, if it can still be used."""
        link = await self._links.read(token, kind)
        if link.kind == "setup" and await self._users.count_administrators():
            raise invalid_link()
        return link

    async def open_by_link(
        self, link: Link, email: str, name: str | None, password: SecretStr, device: str
    ) -> Account:
        """Open or make the account of a link's holder. A refused password spends no link."""
        if await self._users.find(email):
            # Whoever made the link has seen it, so it cannot open an account that exists.
            account = await self._attempts.verify(email, password, device)
            await self._links.consume(link)
            return account
        hashed = await hash_new(password, email)
        await self._links.consume(link)
        return await self.add(email, name, hashed)

    async def add(self, email: str, name: str | None, hashed: str) -> Account:
        new = new_account(email, name or email.partition("@")[0], hashed)
        async with self._audit.recording(PLATFORM, new.acting(), "user.created", email):
            await self._users.store(new)
        return new

    async def join(self, link: Link, account: Account, org: str, role: Role) -> None:
        """Make an account a member of an organisation, unless it is one."""
        details = {"role": role, "invited_by": link.created_by.id}
        async with self._audit.recording(
            org, account.acting(role), "member.joined", account.email, details
        ) as entry:
            entry.changed = await self._users.join(org, account, role)

    async def replace_password(self, seen: Account, hashed: str, action: str) -> Account:
        """Set a password, which ends the account's sessions and voids its reset links."""
        async with self._audit.recording(PLATFORM, seen.acting(), action, seen.email):
            account = await self._users.set_password(seen, hashed)
        await self._links.revoke_matching(PLATFORM, {"email": account.email})
        await self._attempts.forget(account.email)
        await self._caches.announce_change()
        return account
