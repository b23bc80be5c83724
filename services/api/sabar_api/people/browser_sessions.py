"""Begin a browser's session and set its cookies."""

from fastapi import Request, Response
from pydantic import Field

from sabar.contracts.access import DEFAULT_ORGANISATION, Role
from sabar.contracts.base import Contract
from sabar.contracts.people import Membership, User
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.hosting.web.callers import SESSION_COOKIE, is_secure
from sabar.runtime.security.secrets import digest_of, new_token
from sabar.runtime.storage.identities import Identity
from sabar.runtime.storage.keys import Keys
from sabar.runtime.storage.sessions import Method, Session, Sessions
from sabar.runtime.storage.users import Account, Users

DEVICE_COOKIE = "sabar_device"
_DEVICE_SECONDS = 365 * 86400
_RECOVERY_SECONDS = 3600


class SignedIn(Contract):
    user: User
    org: str | None
    """The organisation that requests act in. Null if none is chosen."""
    role: Role | None
    organisations: list[Membership]
    """Those that can be chosen."""
    csrf_token: str
    """Send it as `X-CSRF-Token` with every request but a GET. It changes with `org`."""
    method: Method = Field("password", exclude_if=lambda method: method == "password")
    """How the session began, unless it was with a password."""
    sso_only: bool
    """The account has no password."""


class BrowserSessions:
    """Sign browsers in, once their users have proven who they are."""

    def __init__(self, sessions: Sessions, users: Users, keys: Keys, settings: Settings) -> None:
        self._sessions = sessions
        self._users = users
        self._keys = keys
        self._settings = settings

    async def begin(
        self,
        request: Request,
        response: Response,
        account: Account,
        org: str | None,
        method: Method = "password",
        *,
        identity: Identity | None = None,
        secure: bool = False,
    ) -> SignedIn:
        """Sign a browser in, in `org` if the user has a place there.

        `secure` is for a request that follows a redirect, and so does not say that it uses HTTPS.
        """

        def set_cookie(name: str, value: str, seconds: int, path: str) -> None:
            # Lax, so that a link in an e-mail opens signed in. No GET changes anything.
            response.set_cookie(
                name,
                value,
                seconds,
                path=path,
                secure=secure or is_secure(request),
                httponly=True,
                samesite="lax",
            )

        choices = await self.organisations_of(account)
        names = [each.org for each in choices]
        org = next((name for name in (org, DEFAULT_ORGANISATION, *names) if name in names), None)
        if replaced := request.cookies.get(SESSION_COOKIE):
            await self._sessions.end(replaced)
        seconds = _RECOVERY_SECONDS if method == "recovery" else self._settings.session_seconds
        session = await self._sessions.begin(account, org, seconds, method, identity)
        set_cookie(SESSION_COOKIE, session.token, seconds, "/")
        if digest_of(request.cookies.get(DEVICE_COOKIE, "")) not in account.devices:
            device = new_token()
            await self._users.remember_device(account, digest_of(device))
            set_cookie(DEVICE_COOKIE, device, _DEVICE_SECONDS, "/api/v1/auth")
        return session_view(session, choices)

    async def organisations_of(self, user: User) -> list[Membership]:
        """List the organisations that a user may act in."""
        if not user.platform_admin:
            return await self._users.memberships(user)
        every = await self._keys.organisations()
        return [Membership(org=org, role=Role.PLATFORM_ADMIN) for org in every]


def session_view(session: Session, choices: list[Membership]) -> SignedIn:
    principal = session.principal
    return SignedIn(
        user=session.account.user,
        org=principal.org if principal else None,
        role=principal.role if principal else None,
        organisations=choices,
        csrf_token=session.csrf_token,
        method=session.method,
        sso_only=not session.account.password_hash,
    )
