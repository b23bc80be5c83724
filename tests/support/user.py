"""An API client for one organisation, with shortcuts for the usual steps of a test."""

import json
import secrets
import ssl

import httpx

from tests.support.provider import PROVIDER_OF
from tests.support.waiting import until

LOOPBACK = {"private": True, "http": True}
NO_AUTHORITIES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
"""For clients of plain HTTP. Loading the certificate authorities costs more than most tests."""


def ok(response):
    """Assert that a response is a success, and return its JSON."""
    assert response.is_success, response.text
    return response.json() if response.content else None


def refusal(response):
    """Assert that a response is a problem document, and return its status and code."""
    assert response.headers["content-type"] == "application/problem+json", response.text
    return response.status_code, response.json()["code"]


class User:
    """Creates an organisation and a key of its own, so that tests can share a deployment.

    `api` sends that key, `admin` the platform administrator's, and `anonymous` none.
    """

    def __init__(self, url, admin_key, hooks_url=None, org=None):
        self.url = url
        self.hooks_url = hooks_url or url
        self.org = org or f"org-{secrets.token_hex(4)}"
        self.admin = _client(f"{url}/api/v1", admin_key)
        self.anonymous = _client(url, None)

    async def __aenter__(self):
        await self.admin.post("/organisations", json={"name": self.org})
        self.key = ok(await self.admin.post("/keys", json={"name": "test", "org": self.org}))["key"]
        self.api = _client(f"{self.url}/api/v1", self.key)
        return self

    async def __aexit__(self, *_):
        for client in (self.admin, self.anonymous, self.api):
            await client.aclose()

    async def connect(self, name, provider, allowance=LOOPBACK, **fields):
        """Create a connection, and allow it to reach loopback."""
        ok(await self.api.post("/connections", json={"name": name, "provider": provider, **fields}))
        await self.allow(name, allowance)

    async def connect_model(self, provider, wire="responses", name="openai"):
        """Create a connection to a `ScriptedProvider`."""
        address = provider.base_url(wire)
        await self.connect(name, PROVIDER_OF[wire], base_url=address, secret=provider.key)

    async def allow(self, name, allowance):
        route = f"/connections/{name}/allowance"
        ok(await self.admin.put(route, json=allowance, params={"org": self.org}))

    async def save(self, nodes, name="flow"):
        return await self.api.put(f"/workflows/{name}", json=workflow(nodes, name))

    async def publish(self, nodes, name="flow"):
        ok(await self.save(nodes, name))
        return ok(await self.api.post(f"/workflows/{name}/publish"))

    async def hook(self, path="in", **options):
        """Post to a webhook, and return the response unchecked."""
        return await self.anonymous.post(f"{self.hooks_url}/hooks/{self.org}/{path}", **options)

    async def start(self, value=None, name="flow", **fields):
        return ok(await self.api.post(f"/workflows/{name}/runs", json={"input": value, **fields}))

    async def run(self, value=None, name="flow", **fields):
        """Start a run, and wait for it."""
        return await self.start(value, name, wait=True, **fields)

    async def get(self, run_id):
        return ok(await self.api.get(f"/runs/{run_id}"))

    async def ended(self, run_id):
        """Wait until a run has ended, and return it."""

        async def read():
            run = await self.get(run_id)
            return run["ended_at"] and run

        return await until(read)

    async def at_rest(self, run_id):
        """Wait until a run has ended or awaits something from outside, and return it."""

        async def read():
            run = await self.get(run_id)
            return (run["ended_at"] or run["awaiting"]) and run

        return await until(read)

    async def steps(self, run_id):
        items = ok(await self.api.get(f"/runs/{run_id}/steps"))["items"]
        return {step["id"]: step for step in items}

    async def runs(self, **filters):
        return ok(await self.api.get("/runs", params={"limit": 500, **filters}))["items"]

    async def events(self, run_id, last_id=""):
        """Follow a run's server-sent events. Yield the id, type and data of each."""
        headers = {"Last-Event-ID": last_id}
        async with self.api.stream("GET", f"/runs/{run_id}/events", headers=headers) as response:
            assert response.status_code == 200
            fields = {}
            async for line in response.aiter_lines():
                if line:
                    name, _, value = line.partition(": ")
                    fields[name] = value
                elif "event" in fields:
                    yield fields.get("id"), fields["event"], json.loads(fields["data"])
                    fields = {}


def workflow(nodes, name="flow"):
    return {"format": 1, "name": name, "nodes": nodes}


def _client(url, key):
    return httpx.AsyncClient(
        base_url=url,
        headers={"Authorization": f"Bearer {key}"} if key else {},
        timeout=90,
        trust_env=False,
        verify=NO_AUTHORITIES,
        limits=httpx.Limits(max_connections=None),
    )
