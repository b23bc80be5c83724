"""What the holder of a one-time link can do. Each of these signs the browser in."""

from typing import Annotated

from fastapi import Request, Response
from pydantic import Field, SecretStr

from sabar.contracts.access import DEFAULT_ORGANISATION, PLATFORM, Role
from sabar.contracts.base import Contract, UserInput
from sabar.contracts.people import Email, Label, Password
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.storage.users import Account
from sabar_api.people.links import Kind, Link, Links, spent
from sabar_api.people.passwords import Attempts, hash_new
from sabar_api.people.sign_in import DEVICE_COOKIE, SignedIn, begin_session, replace_password
from sabar_api.routing import OpenRoute, ThePlatform, api_router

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


@router.post("/auth/link")
async def read_link(platform: ThePlatform, given: LinkToken) -> Offer:
    """What a link is for. This does not use it up."""
    link = await _usable(platform, given, None)
    known = bool(link.email and await platform.users.find(link.email))
    return Offer(
        kind=link.kind, org=link.org or None, email=link.email, role=link.role, has_account=known
    )


@router.post("/auth/setup")
async def set_up(
    platform: ThePlatform, given: SetUp, request: Request, response: Response
) -> SignedIn:
    """Make the first platform administrator, who also owns the organisation `default`."""
    link = await _usable(platform, given, "setup")
    account = await _account(platform, request, link, given.email, given)
    account = await platform.users.set_administrator(account, True)
    await platform.audit.record(PLATFORM, link.created_by, "user.promoted", account.email)
    await _enter(platform, link, account, DEFAULT_ORGANISATION, Role.OWNER)
    return await begin_session(platform, request, response, account, DEFAULT_ORGANISATION)


@router.post("/auth/join")
async def accept_invitation(
    platform: ThePlatform, given: Join, request: Request, response: Response
) -> SignedIn:
    link = await _usable(platform, given, "join")
    assert link.email
    assert link.role
    account = await _account(platform, request, link, link.email, given)
    await _enter(platform, link, account, link.org, link.role)
    return await begin_session(platform, request, response, account, link.org)


@router.post("/auth/reset")
async def reset_password(
    platform: ThePlatform, given: Reset, request: Request, response: Response
) -> SignedIn:
    """Signs out every other browser."""
    link = await _usable(platform, given, "reset")
    seen = await platform.users.get(link.email or "")
    hashed = await hash_new(given.password, seen.email)
    await Links(platform).spend(link)
    account = await replace_password(platform, seen, hashed, "user.password_reset")
    return await begin_session(platform, request, response, account, None)


async def _usable(platform: Platform, given: LinkToken, kind: Kind | None) -> Link:
    link = await Links(platform).read(given.token, kind)
    if link.kind == "setup" and await platform.users.administrators():
        raise spent()
    return link


async def _account(
    platform: Platform, request: Request, link: Link, email: str, given: Join
) -> Account:
    """The link is spent last, so that a refused password leaves it usable."""
    if await platform.users.find(email):
        # Whoever made the link has seen it, so it cannot open an account that exists.
        device = request.cookies.get(DEVICE_COOKIE, "")
        account = await Attempts(platform).prove(email, given.password, device)
        await Links(platform).spend(link)
        return account
    hashed = await hash_new(given.password, email)
    await Links(platform).spend(link)
    account = await platform.users.add(email, given.name or email.partition("@")[0], hashed)
    await platform.audit.record(PLATFORM, account.acting(), "user.created", email)
    return account


async def _enter(platform: Platform, link: Link, account: Account, org: str, role: Role) -> None:
    if await platform.users.join(org, account, role):
        details = {"role": role, "invited_by": link.created_by.id}
        await platform.audit.record(
            org, account.acting(role), "member.joined", account.email, details
        )
