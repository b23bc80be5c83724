"""Real OAuth servers: oidc-provider, which rotates refresh tokens, and oauth2-mock-server."""

import re
import socket
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import httpx

from sabar.cli.local.data_folder import DataFolder
from sabar.cli.local.ports import stable_port
from sabar.cli.local.processes import Process
from sabar.contracts.consents import CALLBACK_PATH
from tests.support.mcp_peers import node_command
from tests.support.user import NO_AUTHORITIES, ok


def oidc_provider(path):
    """A context that runs oidc-provider, and gives its address.

    Its login page has the fields `login` and `password`, and takes any. A consent page follows.
    """
    return _running(path, "oidc", lambda port: [*node_command("oidc.js"), port])


def identity_provider(path):
    """The same, set up for single sign-on: see tests/support/sso.py."""
    return _running(path, "identity", lambda port: [*node_command("identity.js"), port])


def mock_server(path):
    """A context that runs oauth2-mock-server, and gives its address. It accepts any client."""
    script = "node_modules/oauth2-mock-server/dist/oauth2-mock-server.mjs"
    return _running(
        path, "oauth-mock", lambda port: [*node_command(script), "-a", "127.0.0.1", "-p", port]
    )


@contextmanager
def _running(path, name, command):
    folder = DataFolder(path)
    port = stable_port(folder, name)

    def listens():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True
        return False

    process = Process(name, command(str(port)), log=folder.log_file(name), ready=listens)
    try:
        process.start()
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()


def _browser():
    return httpx.AsyncClient(timeout=60, trust_env=False, verify=NO_AUTHORITIES)


@dataclass
class App:
    """A client that is registered with oidc-provider, whose tokens and calls are its own."""

    server: str
    id: str
    secret: str | None

    @classmethod
    async def register(cls, server, sabar_url, **metadata):
        grants = ["authorization_code", "refresh_token", "client_credentials"]
        usual = {"redirect_uris": [sabar_url + CALLBACK_PATH], "grant_types": grants}
        async with _browser() as browser:
            client = ok(await browser.post(f"{server}/reg", json=usual | metadata))
        return cls(server, client["client_id"], client.get("client_secret"))

    def fields(self, **auth):
        """Those of an `http` connection to the server's API, where every path checks the token."""
        usual = {
            "type": "oauth2",
            "grant": "authorization_code",
            "authorize_url": f"{self.server}/auth",
            "token_url": f"{self.server}/token",
            "client_id": self.id,
            "scopes": ["openid", "orders"],
        }
        return {"base_url": f"{self.server}/api", "secret": self.secret, "auth": usual | auth}

    async def seen(self):
        """Its token requests (`grants`), the `tokens` that it got and its accepted API `calls`."""
        return await self._control("seen")

    async def refreshes(self):
        return [each for each in (await self.seen())["grants"] if each["type"] == "refresh_token"]

    async def set_token_life(self, seconds):
        await self._control(f"life/{seconds}")

    async def expire_tokens(self):
        """End its access tokens, sooner than Sabar expects."""
        await self._control("expire")

    async def revoke(self):
        await self._control("revoke")

    async def _control(self, action):
        async with _browser() as browser:
            return ok(await browser.get(f"{self.server}/control/{self.id}/{action}"))


async def consent(url, login="ada", *, agree=True):
    """Go through oidc-provider's pages, and give the address at Sabar that they lead back to."""
    async with _browser() as browser:
        response = await browser.get(url)
        while True:
            if response.is_redirect:
                target = response.url.join(response.headers["location"])
                if target.path.endswith("/callback"):
                    return str(target)
                response = await browser.get(target)
                continue
            assert response.is_success, response.text
            if agree:
                prompt = re.search(r'name="prompt" value="(\w+)"', response.text)[1]
                form = {"prompt": prompt, "login": login, "password": "any"}
                response = await browser.post(response.url, data=form)
            else:
                response = await browser.get(f"{response.url}/abort")


async def sign_in(user, name, login="ada"):
    """Connect a connection as a person would, and give the page that they end on."""
    url = ok(await user.api.post(f"/connections/{name}/authorize"))["url"]
    page = await user.anonymous.get(await consent(url, login))
    assert page.status_code == 200, page.text
    return page
