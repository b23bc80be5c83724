"""The routes of accounts. Only for platform administrators, since accounts span organisations."""

from contextlib import AsyncExitStack

from sabar.contracts.access import PLATFORM
from sabar.contracts.base import UserInput
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.contracts.people import User
from sabar_api.people.links import IssuedLink
from sabar_api.people.members import IdOrEmail
from sabar_api.routing import PAGE_SIZE, Administrator, Cursor, Limit, api_router
from sabar_api.wiring import (
    TheAudit,
    TheCaches,
    TheDepartures,
    TheIdentities,
    TheLinks,
    TheSsoConfigs,
    TheUsers,
)

router = api_router("users")


class UserChange(UserInput):
    platform_admin: bool


@router.post("/setup-link", status_code=201)
async def create_setup_link(
    links: TheLinks, sso: TheSsoConfigs, users: TheUsers, caller: Administrator
) -> IssuedLink:
    """Make the link with which the first administrator sets a password. It replaces any other."""
    if await users.count_administrators():
        message = (
            "An administrator already has a password. Whoever runs the server can replace a lost "
            "one (`sabar users reset`)"
        )
        raise SabarError("already_exists", message)
    await sso.require_passwords()
    return await links.issue("setup", PLATFORM, caller)


@router.get("/users")
async def list_users(
    users: TheUsers, _: Administrator, cursor: Cursor = None, limit: Limit = PAGE_SIZE
) -> Page[User]:
    return await users.page(cursor, limit)


@router.patch("/users/{user}")
async def change_user(
    audit: TheAudit,
    caches: TheCaches,
    links: TheLinks,
    users: TheUsers,
    caller: Administrator,
    user: IdOrEmail,
    change: UserChange,
) -> User:
    account = await users.get(user)
    if change.platform_admin != account.platform_admin:
        _refuse_own_account(caller.id, account)
        action = "user.promoted" if change.platform_admin else "user.demoted"
        async with audit.recording(PLATFORM, caller, action, account.email):
            if account.platform_admin:
                await links.revoke_made_by(account.id)
            account = await users.set_administrator(account, change.platform_admin)
        await caches.announce_change()
    return account.user


@router.delete("/users/{user}", status_code=204)
async def delete_user(
    departures: TheDepartures,
    identities: TheIdentities,
    audit: TheAudit,
    caches: TheCaches,
    links: TheLinks,
    users: TheUsers,
    caller: Administrator,
    user: IdOrEmail,
) -> None:
    """Delete an account and its memberships, even an only owner's."""
    account = await users.get(user)
    _refuse_own_account(caller.id, account)
    async with (
        audit.recording(PLATFORM, caller, "user.deleted", account.email),
        AsyncExitStack() as entries,
    ):
        await links.revoke_matching(PLATFORM, {"email": account.email})
        await links.revoke_made_by(account.id)
        for each in await users.places(account):
            details = {"role": each.role}
            entry = audit.recording(each.org, caller, "member.removed", account.email, details)
            await entries.enter_async_context(entry)
            await departures.withdraw_invitations(each)
            await departures.unlink_accounts(each.org, account.id)
        await identities.delete(account.id)
        await users.delete(account)
    await caches.announce_change()


@router.post("/users/{user}/reset-link", status_code=201)
async def create_reset_link(
    audit: TheAudit,
    links: TheLinks,
    sso: TheSsoConfigs,
    users: TheUsers,
    caller: Administrator,
    user: IdOrEmail,
) -> IssuedLink:
    """Make a link with which this user sets a new password. The old one works until then."""
    account = await users.get(user)
    await sso.require_passwords()
    async with audit.recording(PLATFORM, caller, "user.reset_issued", account.email):
        return await links.issue("reset", PLATFORM, caller, account.email)


@router.post("/users/{user}/recovery-link", status_code=201)
async def create_recovery_link(
    audit: TheAudit, links: TheLinks, users: TheUsers, caller: Administrator, user: IdOrEmail
) -> IssuedLink:
    """Make a link that signs a platform administrator in, when single sign-on cannot.

    It works once, within an hour, and its session lasts an hour.
    """
    account = await users.get(user)
    if not account.platform_admin:
        raise SabarError("conflict", f"{account.email} is not a platform administrator")
    async with audit.recording(PLATFORM, caller, "user.recovery_issued", account.email):
        return await links.issue("recover", PLATFORM, caller, account.email)


def _refuse_own_account(caller: str, user: User) -> None:
    if caller == user.id:
        raise SabarError("conflict", "Ask another platform administrator to do this to you")
