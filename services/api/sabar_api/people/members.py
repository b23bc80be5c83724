"""An organisation's members and invitations."""

from typing import Annotated

from fastapi import Path

from sabar.contracts.access import Role
from sabar.contracts.base import UserInput
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.contracts.people import Email, Member, MemberRole
from sabar.runtime.storage.users import Users
from sabar_api.people.links import IssuedLink, Link, Links
from sabar_api.personal_grants import ThePersonalGrants
from sabar_api.routing import PAGE_SIZE, Cursor, Limit, Owner, Viewer, api_router
from sabar_api.wiring import TheAudit, TheCaches, TheChannelAccounts, TheLinks, TheUsers

router = api_router("members")

IdOrEmail = Annotated[str, Path(description="The id, or the e-mail address")]


class RoleChange(UserInput):
    role: MemberRole


class NewInvitation(RoleChange):
    email: Email


@router.get("/members")
async def list_members(
    users: TheUsers, caller: Viewer, cursor: Cursor = None, limit: Limit = PAGE_SIZE
) -> Page[Member]:
    return await users.members(caller.org, cursor, limit)


@router.patch("/members/{user}")
async def change_role(
    audit: TheAudit,
    caches: TheCaches,
    links: TheLinks,
    users: TheUsers,
    caller: Owner,
    user: IdOrEmail,
    change: RoleChange,
) -> Member:
    member = await member_named(users, caller.org, user)
    if change.role is not member.role:
        await _release_ownership(links, users, member)
        await users.set_role(member, change.role)
        details = {"from": member.role, "to": change.role}
        await audit.record(caller.org, caller, "member.changed", member.email, details)
        await caches.announce_change()
    return member.model_copy(update={"role": change.role})


@router.delete("/members/{user}", status_code=204)
async def remove_member(
    grants: ThePersonalGrants,
    accounts: TheChannelAccounts,
    audit: TheAudit,
    caches: TheCaches,
    links: TheLinks,
    users: TheUsers,
    caller: Owner,
    user: IdOrEmail,
) -> None:
    """Remove a member. The keys that they made belong to the organisation, and stay."""
    member = await member_named(users, caller.org, user)
    await _release_ownership(links, users, member)
    await accounts.unlink_member(caller.org, member.id)
    await grants.revoke_member(caller.org, member.id)
    await users.remove(member)
    details = {"role": member.role}
    await audit.record(caller.org, caller, "member.removed", member.email, details)
    await caches.announce_change()


@router.get("/invitations")
async def list_invitations(
    links: TheLinks, caller: Owner, cursor: Cursor = None, limit: Limit = PAGE_SIZE
) -> Page[Link]:
    return await links.invitations(caller.org, cursor, limit)


@router.post("/invitations", status_code=201)
async def invite(
    audit: TheAudit, links: TheLinks, users: TheUsers, caller: Owner, new: NewInvitation
) -> IssuedLink:
    """Make an invitation link to pass on. It replaces an earlier one to the same address."""
    if await users.member(caller.org, new.email):
        raise SabarError("already_exists", f"{new.email} is already a member")
    issued = await links.issue("join", caller.org, caller, new.email, new.role)
    await audit.record(caller.org, caller, "member.invited", new.email, {"role": new.role})
    return issued


@router.delete("/invitations/{invitation}", status_code=204)
async def withdraw_invitation(
    audit: TheAudit, links: TheLinks, caller: Owner, invitation: IdOrEmail
) -> None:
    link = await links.withdraw(caller.org, invitation)
    await audit.record(caller.org, caller, "member.uninvited", link.email or link.id)


async def member_named(users: Users, org: str, user: str) -> Member:
    if member := await users.member(org, user):
        return member
    raise SabarError("not_found", f"There is no member '{user}'")


async def _release_ownership(links: Links, users: Users, member: Member) -> None:
    if member.role is not Role.OWNER:
        return
    if await users.count_owners(member.org) == 1:
        message = f"{member.email} is the only owner. First make another member an owner"
        raise SabarError("conflict", message)
    # Else they could come back through a link that they kept.
    await links.revoke_matching(member.org, {"created_by.id": member.id})
