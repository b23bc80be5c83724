"""What the holder of a one-time link can do. Each of these signs the browser in."""

from operator import not_
from typing import Annotated

from fastapi import Request, Response
from pydantic import Field, SecretStr

from sabar.contracts.access import DEFAULT_ORGANISATION, PLATFORM, Role
from sabar.contracts.base import Contract, UserInput
from sabar.contracts.people import Email, Label, Password
from sabar_api.people.browser_sessions import DEVICE_COOKIE, SignedIn
from sabar_api.people.links import Kind, invalid_link
from sabar_api.people.passwords import hash_new
from sabar_api.routing import OpenRoute, api_router
from sabar_api.wiring import (
    TheAccounts,
    TheAudit,
    TheBrowserSessions,
    TheLinks,
    TheSsoConfigs,
    TheUsers,
)

router = api_router("auth", OpenRoute)


class LinkToken(UserInput):
    token: Annotated[SecretStr, Field(max_length=200)]
    """What follows `#` in the link."""


class Reset(LinkToken):
    password: Password


class Join(LinkToken):
    password: Password
    """A new one or, if the address has an account, that account's."""
    name: Label | None = None
    """For a new account. By default, what comes before `@` in the address."""


class SetUp(Join):
    email: Email


class Offer(Contract):
    kind: Kind
    org: str | None
    email: str | None
    role: Role | None
    has_account: bool
    sso_only: bool = Field(False, exclude_if=not_)
    """The account has no password."""


@router.post("/auth/link")
async def read_link(accounts: TheAccounts, users: TheUsers, given: LinkToken) -> Offer:
    """Say what a link is for. This does not use it up."""
    link = await accounts.usable_link(given.token, None)
    account = await users.find(link.email) if link.email else None
    return Offer(
        kind=link.kind,
        org=link.org or None,
        email=link.email,
        role=link.role,
        has_account=account is not None,
        sso_only=account is not None and not account.password_hash,
    )


@router.post("/auth/setup")
async def set_up(
    accounts: TheAccounts,
    audit: TheAudit,
    browser_sessions: TheBrowserSessions,
    users: TheUsers,
    sso: TheSsoConfigs,
    given: SetUp,
    request: Request,
    response: Response,
) -> SignedIn:
    """Make the first platform administrator, who also owns the organisation `default`."""
    await sso.require_passwords()
    link = await accounts.usable_link(given.token, "setup")
    device = request.cookies.get(DEVICE_COOKIE, "")
    account = await accounts.open_by_link(link, given.email, given.name, given.password, device)
    async with audit.recording(PLATFORM, link.created_by, "user.promoted", account.email):
        account = await users.set_administrator(account, True)
    await accounts.join(link, account, DEFAULT_ORGANISATION, Role.OWNER)
    return await browser_sessions.begin(request, response, account, DEFAULT_ORGANISATION)


@router.post("/auth/join")
async def accept_invitation(
    accounts: TheAccounts,
    browser_sessions: TheBrowserSessions,
    sso: TheSsoConfigs,
    given: Join,
    request: Request,
    response: Response,
) -> SignedIn:
    await sso.require_passwords()
    link = await accounts.usable_link(given.token, "join")
    assert link.email
    assert link.role
    device = request.cookies.get(DEVICE_COOKIE, "")
    account = await accounts.open_by_link(link, link.email, given.name, given.password, device)
    await accounts.join(link, account, link.org, link.role)
    return await browser_sessions.begin(request, response, account, link.org)


@router.post("/auth/reset")
async def reset_password(
    accounts: TheAccounts,
    browser_sessions: TheBrowserSessions,
    links: TheLinks,
    users: TheUsers,
    sso: TheSsoConfigs,
    given: Reset,
    request: Request,
    response: Response,
) -> SignedIn:
    """Set a new password, and sign out every other browser."""
    await sso.require_passwords()
    link = await accounts.usable_link(given.token, "reset")
    seen = await users.get(link.email or "")
    hashed = await hash_new(given.password, seen.email)
    await links.consume(link)
    account = await accounts.replace_password(seen, hashed, "user.password_reset")
    return await browser_sessions.begin(request, response, account, None)


@router.post("/auth/recover")
async def recover_access(
    accounts: TheAccounts,
    audit: TheAudit,
    browser_sessions: TheBrowserSessions,
    links: TheLinks,
    users: TheUsers,
    given: LinkToken,
    request: Request,
    response: Response,
) -> SignedIn:
    """Sign a platform administrator in for an hour, with no password and no provider."""
    link = await accounts.usable_link(given.token, "recover")
    account = await users.get(link.email or "")
    if not account.platform_admin:
        raise invalid_link()
    await links.consume(link)
    details = {"issued_by": link.created_by.id}
    await audit.record(PLATFORM, account.acting(), "user.recovered", account.email, details)
    return await browser_sessions.begin(request, response, account, None, "recovery")
