"""Accounts, for platform administrators. An owner must not reach them: they span organisations."""

from sabar.contracts.access import PLATFORM
from sabar.contracts.base import UserInput
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.contracts.people import User
from sabar_api.people.links import IssuedLink, Links
from sabar_api.people.members import IdOrEmail
from sabar_api.routing import PAGE_SIZE, Administrator, Cursor, Limit, ThePlatform, api_router

router = api_router("users")


class UserChange(UserInput):
    platform_admin: bool


@router.post("/setup-link", status_code=201)
async def create_setup_link(platform: ThePlatform, caller: Administrator) -> IssuedLink:
    """A link with which the first administrator sets a password. It replaces any earlier one."""
    if await platform.users.administrators():
        message = (
            "An administrator already has a password. Whoever runs the server can replace a lost "
            "one (`sabar users reset`)"
        )
        raise SabarError("already_exists", message)
    return await Links(platform).issue("setup", PLATFORM, caller)


@router.get("/users")
async def list_users(
    platform: ThePlatform, _: Administrator, cursor: Cursor = None, limit: Limit = PAGE_SIZE
) -> Page[User]:
    return await platform.users.page(cursor, limit)


@router.patch("/users/{user}")
async def change_user(
    platform: ThePlatform, caller: Administrator, user: IdOrEmail, change: UserChange
) -> User:
    account = await platform.users.get(user)
    if change.platform_admin != account.platform_admin:
        _not_oneself(caller.id, account)
        if account.platform_admin:
            await Links(platform).void_made_by(account.id)
        account = await platform.users.set_administrator(account, change.platform_admin)
        action = "user.promoted" if change.platform_admin else "user.demoted"
        await platform.audit.record(PLATFORM, caller, action, account.email)
        await platform.announce_change()
    return account.user


@router.delete("/users/{user}", status_code=204)
async def delete_user(platform: ThePlatform, caller: Administrator, user: IdOrEmail) -> None:
    """Deletes the account and its memberships, even an only owner's."""
    account = await platform.users.get(user)
    _not_oneself(caller.id, account)
    memberships = await platform.users.memberships(account)
    await Links(platform).void(PLATFORM, {"email": account.email})
    await Links(platform).void_made_by(account.id)
    await platform.users.delete(account)
    for each in memberships:
        details = {"role": each.role}
        await platform.audit.record(each.org, caller, "member.removed", account.email, details)
    await platform.audit.record(PLATFORM, caller, "user.deleted", account.email)
    await platform.announce_change()


@router.post("/users/{user}/reset-link", status_code=201)
async def create_reset_link(
    platform: ThePlatform, caller: Administrator, user: IdOrEmail
) -> IssuedLink:
    """A link with which this user sets a new password. The old one works until then."""
    account = await platform.users.get(user)
    issued = await Links(platform).issue("reset", PLATFORM, caller, account.email)
    await platform.audit.record(PLATFORM, caller, "user.reset_issued", account.email)
    return issued


def _not_oneself(caller: str, user: User) -> None:
    if caller == user.id:
        raise SabarError("conflict", "Ask another platform administrator to do this to you")
