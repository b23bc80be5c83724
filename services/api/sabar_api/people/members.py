"""An organisation's members."""

from typing import Annotated

from fastapi import Path

from sabar.contracts.access import Role
from sabar.contracts.base import UserInput
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.contracts.people import Member, MemberRole
from sabar.runtime.storage.users import Users
from sabar_api.people.departures import Departures
from sabar_api.routing import PAGE_SIZE, Cursor, Limit, Owner, Viewer, api_router
from sabar_api.wiring import TheAudit, TheCaches, TheDepartures, TheKeys, TheUsers

router = api_router("members")

IdOrEmail = Annotated[str, Path(description="The id, or the e-mail address")]


class RoleChange(UserInput):
    role: MemberRole


@router.get("/members")
async def list_members(
    users: TheUsers, caller: Viewer, cursor: Cursor = None, limit: Limit = PAGE_SIZE
) -> Page[Member]:
    return await users.members(caller.org, cursor, limit)


@router.patch("/members/{user}")
async def change_role(
    audit: TheAudit,
    caches: TheCaches,
    departures: TheDepartures,
    users: TheUsers,
    caller: Owner,
    user: IdOrEmail,
    change: RoleChange,
) -> Member:
    """Give a role by hand. It cannot be lower than the one that the member's groups give."""
    member = await member_named(users, caller.org, user, or_suspended=True)
    if change.role is member.role:
        return member
    mapped = None if member.suspended else member.mapped_role
    if mapped and not change.role.covers(mapped):
        raise _comes_from_groups(member)
    details = {"from": member.role, "to": change.role}
    async with audit.recording(caller.org, caller, "member.changed", member.email, details):
        await _release_ownership(departures, users, member)
        await _set_roles(users, member, change.role, mapped)
    await caches.announce_change()
    changed = {"role": change.role, "given_role": change.role, "mapped_role": mapped}
    return member.model_copy(update=changed | {"suspended": False})


@router.delete("/members/{user}/given-role")
async def follow_groups(
    audit: TheAudit,
    caches: TheCaches,
    departures: TheDepartures,
    keys: TheKeys,
    users: TheUsers,
    caller: Owner,
    user: IdOrEmail,
) -> Member:
    """Drop the role that was given by hand, so that the member's groups alone decide.

    The keys that they made follow them from then on.
    """
    member = await member_named(users, caller.org, user, or_suspended=True)
    if member.given_role is None:
        return member
    if member.mapped_role is None:
        message = f"The groups of {member.email} give no role here. Remove the member instead"
        raise SabarError("conflict", message)
    details = {"from": member.role, "to": member.mapped_role, "given_role": None}
    async with audit.recording(caller.org, caller, "member.changed", member.email, details):
        if member.mapped_role is not Role.OWNER:
            await _release_ownership(departures, users, member)
        await keys.make_follow(member)
        await _set_roles(users, member, None, member.mapped_role)
    await caches.announce_change()
    return member.model_copy(update={"role": member.mapped_role, "given_role": None})


@router.delete("/members/{user}", status_code=204)
async def remove_member(
    audit: TheAudit,
    caches: TheCaches,
    departures: TheDepartures,
    users: TheUsers,
    caller: Owner,
    user: IdOrEmail,
) -> None:
    """Remove a member. The keys that they made belong to the organisation, and stay."""
    member = await member_named(users, caller.org, user, or_suspended=True)
    if member.mapped_role and not member.suspended:
        raise _comes_from_groups(member)
    details = {"role": member.role}
    async with audit.recording(caller.org, caller, "member.removed", member.email, details):
        await _release_ownership(departures, users, member)
        await departures.unlink_accounts(caller.org, member.id)
        await users.remove(member)
    await caches.announce_change()


async def member_named(users: Users, org: str, user: str, *, or_suspended: bool = False) -> Member:
    if member := await users.member(org, user, or_suspended=or_suspended):
        return member
    raise SabarError("not_found", f"There is no member '{user}'")


async def _release_ownership(departures: Departures, users: Users, member: Member) -> None:
    if member.role is not Role.OWNER:
        return
    if not member.suspended and await users.count_owners(member.org) == 1:
        message = f"{member.email} is the only owner. First make another member an owner"
        raise SabarError("conflict", message)
    await departures.withdraw_invitations(member)


async def _set_roles(users: Users, member: Member, given: Role | None, mapped: Role | None) -> None:
    if not await users.set_roles(member.org, member, member, given=given, mapped=mapped):
        raise SabarError("conflict", f"The role of {member.email} changed meanwhile. Try again")


def _comes_from_groups(member: Member) -> SabarError:
    return SabarError(
        "conflict",
        f"The groups of {member.email} give them a role here. Change their groups at the provider, "
        "or ask a platform administrator to change the mapping",
    )
