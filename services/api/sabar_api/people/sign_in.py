"""The routes that sign a browser in and out."""

from fastapi import Request, Response

from sabar.contracts.access import PLATFORM
from sabar.contracts.base import Name, UserInput
from sabar.contracts.failures import SabarError
from sabar.contracts.people import Email, Password
from sabar.runtime.hosting.web.callers import SESSION_COOKIE
from sabar_api.people.browser_sessions import DEVICE_COOKIE, SignedIn, session_view
from sabar_api.people.passwords import hash_new
from sabar_api.routing import OpenRoute, SessionRoute, TheSession, api_router
from sabar_api.wiring import (
    TheAccounts,
    TheAttempts,
    TheAudit,
    TheBrowserSessions,
    TheCaches,
    TheSessions,
    TheSsoConfigs,
)

open_router = api_router("auth", OpenRoute)
router = api_router("auth", SessionRoute)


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


@open_router.post("/auth/sign-in")
async def sign_in(
    attempts: TheAttempts,
    audit: TheAudit,
    browser_sessions: TheBrowserSessions,
    sso: TheSsoConfigs,
    given: SignIn,
    request: Request,
    response: Response,
) -> SignedIn:
    await sso.require_passwords()
    device = request.cookies.get(DEVICE_COOKIE, "")
    account = await attempts.verify(given.email, given.password, device)
    await audit.record(PLATFORM, account.acting(), "user.signed_in", account.email)
    return await browser_sessions.begin(request, response, account, given.org)


@router.get("/auth/session")
async def get_session(browser_sessions: TheBrowserSessions, session: TheSession) -> SignedIn:
    return session_view(session, await browser_sessions.organisations_of(session.account))


@router.patch("/auth/session")
async def choose_organisation(
    browser_sessions: TheBrowserSessions,
    caches: TheCaches,
    sessions: TheSessions,
    session: TheSession,
    choice: Choice,
) -> SignedIn:
    choices = await browser_sessions.organisations_of(session.account)
    if all(each.org != choice.org for each in choices):
        raise SabarError("not_found", f"You are not a member of an organisation '{choice.org}'")
    chosen = await sessions.choose(session, choice.org)
    await caches.announce_change()
    return session_view(chosen, choices)


@router.post("/auth/sign-out", status_code=204)
async def sign_out(
    caches: TheCaches, sessions: TheSessions, session: TheSession, response: Response
) -> None:
    await sessions.end(session.token)
    await caches.announce_change()
    response.delete_cookie(SESSION_COOKIE, httponly=True)


@router.post("/auth/password")
async def change_password(
    accounts: TheAccounts,
    attempts: TheAttempts,
    browser_sessions: TheBrowserSessions,
    sso: TheSsoConfigs,
    session: TheSession,
    change: PasswordChange,
    request: Request,
    response: Response,
) -> SignedIn:
    """Change the password and sign out every other browser. This one gets new tokens."""
    await sso.require_passwords()
    email, device = session.account.email, request.cookies.get(DEVICE_COOKIE, "")
    hashed = await hash_new(change.new, email)
    proven = await attempts.verify(email, change.current, device)
    account = await accounts.replace_password(proven, hashed, "user.password_changed")
    org = session.principal.org if session.principal else None
    return await browser_sessions.begin(request, response, account, org)
