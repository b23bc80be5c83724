"""Signing a browser in and out."""

from fastapi import Request, Response

from sabar.contracts.access import DEFAULT_ORGANISATION, PLATFORM, Role
from sabar.contracts.base import Contract, Name, UserInput
from sabar.contracts.failures import SabarError
from sabar.contracts.people import Email, Membership, Password, User
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.hosting.web.callers import SESSION_COOKIE, is_secure
from sabar.runtime.security.secrets import digest_of, new_token
from sabar.runtime.storage.sessions import Session
from sabar.runtime.storage.users import Account
from sabar_api.people.links import Links
from sabar_api.people.passwords import Attempts, hash_new
from sabar_api.routing import OpenRoute, SessionRoute, ThePlatform, TheSession, api_router

open_router = api_router("auth", OpenRoute)
router = api_router("auth", SessionRoute)

DEVICE_COOKIE = "sabar_device"
_DEVICE_SECONDS = 365 * 86400


class SignIn(UserInput):
    email: Email
    password: Password
    org: Name | None = None
    """By default, or if the user has no place there, the first of theirs."""


class Choice(UserInput):
    org: Name


class PasswordChange(UserInput):
    current: Password
    new: Password


class SignedIn(Contract):
    user: User
    org: str | None
    """The organisation that requests act in. Null if none is chosen."""
    role: Role | None
    organisations: list[Membership]
    """Those that can be chosen."""
    csrf_token: str
    """Send it as `X-CSRF-Token` with every request but a GET. It changes with `org`."""


@open_router.post("/auth/sign-in")
async def sign_in(
    platform: ThePlatform, given: SignIn, request: Request, response: Response
) -> SignedIn:
    device = request.cookies.get(DEVICE_COOKIE, "")
    account = await Attempts(platform).prove(given.email, given.password, device)
    await platform.audit.record(PLATFORM, account.acting(), "user.signed_in", account.email)
    return await begin_session(platform, request, response, account, given.org)


@router.get("/auth/session")
async def get_session(platform: ThePlatform, session: TheSession) -> SignedIn:
    return _view(session, await _choices(platform, session.account))


@router.patch("/auth/session")
async def choose_organisation(
    platform: ThePlatform, session: TheSession, choice: Choice
) -> SignedIn:
    choices = await _choices(platform, session.account)
    if all(each.org != choice.org for each in choices):
        raise SabarError("not_found", f"You are not a member of an organisation '{choice.org}'")
    chosen = await platform.sessions.choose(session, choice.org)
    await platform.announce_change()
    return _view(chosen, choices)


@router.post("/auth/sign-out", status_code=204)
async def sign_out(platform: ThePlatform, session: TheSession, response: Response) -> None:
    await platform.sessions.end(session.token)
    await platform.announce_change()
    response.delete_cookie(SESSION_COOKIE, httponly=True)


@router.post("/auth/password")
async def change_password(
    platform: ThePlatform,
    session: TheSession,
    change: PasswordChange,
    request: Request,
    response: Response,
) -> SignedIn:
    """Signs out every other browser. This one gets a new cookie and a new `csrf_token`."""
    email, device = session.account.email, request.cookies.get(DEVICE_COOKIE, "")
    hashed = await hash_new(change.new, email)
    proven = await Attempts(platform).prove(email, change.current, device)
    account = await replace_password(platform, proven, hashed, "user.password_changed")
    org = session.principal.org if session.principal else None
    return await begin_session(platform, request, response, account, org)


async def replace_password(platform: Platform, seen: Account, hashed: str, action: str) -> Account:
    account = await platform.users.set_password(seen, hashed)
    await Links(platform).void(PLATFORM, {"email": account.email})
    await Attempts(platform).forget(account.email)
    await platform.audit.record(PLATFORM, account.acting(), action, account.email)
    await platform.announce_change()
    return account


async def begin_session(
    platform: Platform, request: Request, response: Response, account: Account, org: str | None
) -> SignedIn:
    def set_cookie(name: str, value: str, seconds: int, path: str) -> None:
        # Lax, so that a link in an e-mail opens signed in. No GET changes anything.
        response.set_cookie(
            name,
            value,
            seconds,
            path=path,
            secure=is_secure(request),
            httponly=True,
            samesite="lax",
        )

    choices = await _choices(platform, account)
    names = [each.org for each in choices]
    org = next((name for name in (org, DEFAULT_ORGANISATION, *names) if name in names), None)
    if replaced := request.cookies.get(SESSION_COOKIE):
        await platform.sessions.end(replaced)
    seconds = platform.settings.session_seconds
    session = await platform.sessions.begin(account, org, seconds)
    set_cookie(SESSION_COOKIE, session.token, seconds, "/")
    if digest_of(request.cookies.get(DEVICE_COOKIE, "")) not in account.devices:
        device = new_token()
        await platform.users.remember_device(account, digest_of(device))
        set_cookie(DEVICE_COOKIE, device, _DEVICE_SECONDS, "/api/v1/auth")
    return _view(session, choices)


async def _choices(platform: Platform, user: User) -> list[Membership]:
    if not user.platform_admin:
        return await platform.users.memberships(user)
    every = await platform.keys.organisations()
    return [Membership(org=org, role=Role.PLATFORM_ADMIN) for org in every]


def _view(session: Session, choices: list[Membership]) -> SignedIn:
    principal = session.principal
    return SignedIn(
        user=session.account.user,
        org=principal.org if principal else None,
        role=principal.role if principal else None,
        organisations=choices,
        csrf_token=session.csrf_token,
    )
