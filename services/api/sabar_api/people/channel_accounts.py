"""Link members to their accounts in Slack, Telegram and other channels, and list or end links."""

from sabar.contracts.access import Actor
from sabar.contracts.channels import ChannelAccount, LinkCode
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.contracts.people import Member
from sabar.runtime.storage.audit import Audit
from sabar.runtime.storage.channel_accounts import ChannelAccounts, acting
from sabar.runtime.storage.sessions import Session
from sabar.runtime.storage.users import Users
from sabar_api.people.members import IdOrEmail, member_named
from sabar_api.routing import (
    PAGE_SIZE,
    Administrator,
    Cursor,
    Limit,
    Owner,
    SessionRoute,
    TheSession,
    api_router,
)
from sabar_api.wiring import TheAudit, TheChannelAccounts, TheUsers

router = api_router("members")
own_router = api_router("auth", SessionRoute)


@own_router.post("/auth/link-code", status_code=201)
async def create_own_link_code(
    accounts: TheChannelAccounts, users: TheUsers, session: TheSession
) -> LinkCode:
    """Make the code to send to a bot. It works once, for 10 minutes, and replaces the last."""
    return await accounts.issue_code(await _signed_in(users, session))


@own_router.get("/auth/channel-accounts")
async def list_own_channel_accounts(
    accounts: TheChannelAccounts,
    users: TheUsers,
    session: TheSession,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> Page[ChannelAccount]:
    member = await _signed_in(users, session)
    return await accounts.page(member.org, member.id, cursor, limit)


@own_router.delete("/auth/channel-accounts/{account}", status_code=204)
async def unlink_own_channel_account(
    accounts: TheChannelAccounts,
    audit: TheAudit,
    users: TheUsers,
    session: TheSession,
    account: str,
) -> None:
    member = await _signed_in(users, session)
    await _unlink(accounts, audit, member.org, acting(member), member.id, account)


@router.post("/members/{user}/link-code", status_code=201)
async def create_link_code(
    accounts: TheChannelAccounts,
    audit: TheAudit,
    users: TheUsers,
    caller: Administrator,
    user: IdOrEmail,
) -> LinkCode:
    """Make a member's code for them. Whoever sends it acts as them, so an owner may not."""
    member = await member_named(users, caller.org, user)
    await audit.record(caller.org, caller, "channel_account.code_issued", member.email)
    return await accounts.issue_code(member)


@router.get("/channel-accounts")
async def list_channel_accounts(
    accounts: TheChannelAccounts, caller: Owner, cursor: Cursor = None, limit: Limit = PAGE_SIZE
) -> Page[ChannelAccount]:
    """List every member's linked accounts."""
    return await accounts.page(caller.org, None, cursor, limit)


@router.delete("/channel-accounts/{account}", status_code=204)
async def unlink_channel_account(
    accounts: TheChannelAccounts, audit: TheAudit, caller: Owner, account: str
) -> None:
    await _unlink(accounts, audit, caller.org, caller, None, account)


async def _signed_in(users: Users, session: Session) -> Member:
    principal = session.principal
    if principal and (member := await users.member(principal.org, principal.id)):
        return member
    raise SabarError("forbidden", "Only a member of this organisation can link an account")


async def _unlink(
    accounts: ChannelAccounts, audit: Audit, org: str, actor: Actor, member: str | None, id_: str
) -> None:
    async with audit.recording(org, actor, "channel_account.unlinked", id_) as entry:
        link = await accounts.unlink(org, member, id_)
        entry.subject, entry.details = link.member, link.model_dump(include={"channel", "user"})
