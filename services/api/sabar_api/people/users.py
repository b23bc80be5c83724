"""The routes of accounts. Only for platform administrators, since accounts span organisations."""

from sabar.contracts.access import PLATFORM
from sabar.contracts.base import UserInput
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.contracts.people import User
from sabar_api.people.links import IssuedLink
from sabar_api.people.members import IdOrEmail
from sabar_api.personal_grants import ThePersonalGrants
from sabar_api.routing import PAGE_SIZE, Administrator, Cursor, Limit, api_router
from sabar_api.wiring import TheAudit, TheCaches, TheChannelAccounts, TheLinks, TheUsers

router = api_router("users")


class UserChange(UserInput):
    platform_admin: bool


@router.post("/setup-link", status_code=201)
async def create_setup_link(links: TheLinks, users: TheUsers, caller: Administrator) -> IssuedLink:
    """Make the link with which the first administrator sets a password. It replaces any other."""
    if await users.count_administrators():
        message = (
            "An administrator already has a password. Whoever runs the server can replace a lost "
            "one (`sabar users reset`)"
        )
        raise SabarError("already_exists", message)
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
        if account.platform_admin:
            await links.revoke_made_by(account.id)
        account = await users.set_administrator(account, change.platform_admin)
        action = "user.promoted" if change.platform_admin else "user.demoted"
        await audit.record(PLATFORM, caller, action, account.email)
        await caches.announce_change()
    return account.user


@router.delete("/users/{user}", status_code=204)
async def delete_user(
    grants: ThePersonalGrants,
    accounts: TheChannelAccounts,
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
    memberships = await users.memberships(account)
    await links.revoke_matching(PLATFORM, {"email": account.email})
    await links.revoke_made_by(account.id)
    for each in memberships:
        await accounts.unlink_member(each.org, account.id)
        await grants.revoke_member(each.org, account.id)
    await users.delete(account)
    for each in memberships:
        details = {"role": each.role}
        await audit.record(each.org, caller, "member.removed", account.email, details)
    await audit.record(PLATFORM, caller, "user.deleted", account.email)
    await caches.announce_change()


@router.post("/users/{user}/reset-link", status_code=201)
async def create_reset_link(
    audit: TheAudit, links: TheLinks, users: TheUsers, caller: Administrator, user: IdOrEmail
) -> IssuedLink:
    """Make a link with which this user sets a new password. The old one works until then."""
    account = await users.get(user)
    issued = await links.issue("reset", PLATFORM, caller, account.email)
    await audit.record(PLATFORM, caller, "user.reset_issued", account.email)
    return issued


def _refuse_own_account(caller: str, user: User) -> None:
    if caller == user.id:
        raise SabarError("conflict", "Ask another platform administrator to do this to you")
