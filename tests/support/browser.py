"""An API client that signs in as a browser does: with cookies and a CSRF token."""

import secrets

import httpx

from tests.support.user import NO_AUTHORITIES, ok

PASSWORD = "baobab under the rain"


def new_address():
    """Make up an e-mail address."""
    return f"{secrets.token_hex(4)}@example.com"


def token_of(issued):
    """Take the token from the link of an invitation or a password reset."""
    return issued["link"].partition("#")[2]


class Browser(httpx.AsyncClient):
    def __init__(self, url):
        super().__init__(
            base_url=f"{url}/api/v1",
            timeout=90,
            trust_env=False,
            verify=NO_AUTHORITIES,
            event_hooks={"response": [self._keep_session]},
        )

    async def sign_in(self, email, password=PASSWORD, **fields):
        return await self.post(
            "/auth/sign-in", json={"email": email, "password": password, **fields}
        )

    async def join(self, user, role, email=None):
        """Invite a new person to `user`'s organisation and accept, which signs this client in."""
        invitation = {"email": email or new_address(), "role": role, "mail": False}
        token = token_of(ok(await user.api.post("/invitations", json=invitation)))
        return ok(await self.post("/auth/join", json={"token": token, "password": PASSWORD}))

    async def _keep_session(self, response):
        is_auth = response.is_success and "/auth/" in response.url.path
        if is_auth and b"csrf_token" in await response.aread():
            self.headers["X-CSRF-Token"] = response.json()["csrf_token"]
