"""A company that signs in to Sabar through a real oidc-provider."""

import html
import re
import secrets
from dataclasses import dataclass

from sabar.contracts.sso import CALLBACK_PATH
from tests.support.oauth import App, consent
from tests.support.user import LOOPBACK, User, ok


@dataclass
class Person:
    login: str
    email: str


@dataclass
class Company:
    """`user`'s organisation, to which the groups `staff`, `builders` and `leads` are mapped."""

    user: User
    app: App

    @classmethod
    async def register(cls, user, server, grants=("authorization_code", "refresh_token")):
        metadata = {"redirect_uris": [user.url + CALLBACK_PATH], "grant_types": grants}
        return cls(user, await App.register(server, user.url, **metadata))

    def settings(self, **changes):
        roles = {"staff": "viewer", "builders": "editor", "leads": "owner"}
        return {
            "issuer": self.app.server,
            "client_id": self.app.id,
            "enabled": True,
            "allowance": LOOPBACK,
            "mappings": [{"group": g, "org": self.user.org, "role": r} for g, r in roles.items()],
        } | changes

    async def set_up(self, **changes):
        given = self.settings(**{"client_secret": self.app.secret} | changes)
        return ok(await self.user.admin.put("/platform/sso", json=given))

    async def change(self, **changes):
        """Replace the settings, with no word of the secret, and give the response unchecked."""
        return await self.user.admin.put("/platform/sso", json=self.settings(**changes))

    async def hire(self, *groups, email=None, **claims):
        login = secrets.token_hex(4)
        person = Person(login, email or f"{login}@example.com")
        await self.update(person, *groups, **claims)
        return person

    async def update(self, person, *groups, **claims):
        usual = {"email": person.email, "email_verified": True, "groups": groups}
        given = {name: value for name, value in (usual | claims).items() if value is not None}
        await self._control(f"people/{person.login}", given)

    async def disable(self, person):
        await self._control(f"people/{person.login}", False)

    async def steer(self, **how):
        """See tests/support/node/identity.js."""
        await self._control(f"clients/{self.app.id}", how)

    async def tokens(self):
        return await self._control("tokens", {})

    async def way_back(self, browser, person, route="/auth/sso/start", **given):
        """Begin in `browser`, sign in at the provider, and give the address that it leads to."""
        return await consent(ok(await browser.post(route, json=given))["url"], person.login)

    async def sign_in(self, browser, person, route="/auth/sso/start", **given):
        """Give the callback's response. If it is a success, `browser` can then write."""
        response = await browser.get(await self.way_back(browser, person, route, **given))
        if not response.is_error:
            ok(await browser.get("/auth/session"))
        return response

    async def member(self, person):
        members = ok(await self.user.api.get("/members"))["items"]
        return next((each for each in members if each["email"] == person.email), None)

    async def audited(self, action):
        """The platform's entries of one action, newest first."""
        return ok(await self.user.admin.get("/platform/audit", params={"action": action}))["items"]

    async def _control(self, path, value):
        return ok(await self.user.anonymous.post(f"{self.app.server}/control/{path}", json=value))


def said(response):
    """The text of a page's alerts."""
    return html.unescape(" ".join(re.findall(r"<p role=alert>(.*?)</p>", response.text)))


def refused(response, words):
    assert response.status_code == 403, response.text
    assert words in said(response)
    assert "sabar_session" not in response.headers.get("set-cookie", "")
