"""What a running Sabar cannot be made to show: crashes, an upgrade, a proxy."""

import time

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from sabar.contracts.access import SYSTEM, Role
from sabar.contracts.connections import Allowance
from sabar.contracts.failures import SabarError
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.proxy import Proxy
from sabar.runtime.security.secrets import new_key
from sabar.runtime.storage.identities import Identity
from sabar_api import wiring
from sabar_api.sso.administration import SsoChange
from sabar_tool_executor.sso.discovery import read_metadata
from sabar_tool_executor.sso.network import ProviderNetwork
from tests.approval.test_channel_accounts import SPEAKER
from tests.runtime.test_proxy import authority
from tests.support.bare import ORG, Crash, bare_platform, crash_once
from tests.support.proxy import Tinyproxy

__all__ = ["authority"]

CLIENT = {"issuer": "https://id.example.com", "client_id": "sabar"}


def settings(role, **changes):
    mappings = [{"group": "staff", "org": ORG, "role": role}] if role else []
    return SsoChange(**CLIENT, **{"enabled": True, "mappings": mappings} | changes)


@pytest.fixture
async def platform(servers):
    async with bare_platform(servers, encryption_keys=new_key()) as bare:
        await bare.keys.add_organisation(ORG)
        yield bare


async def test_a_linked_channel_account_follows_the_mapping_through_a_crash(platform, monkeypatch):
    sso = wiring.sso_administration(platform)
    account = await platform.users.add("awa@example.com", "Awa", "")
    said = {"groups": ["staff"], "address_verified": True, "confirmed_at": time.time()}
    await sso.identities.add(Identity(user=account.id, subject="1", epoch="a", **CLIENT, **said))
    await sso.save(SYSTEM, settings("approver"))
    await platform.channel_accounts.link(SPEAKER, await platform.users.member(ORG, account.id))

    async def role():
        return (await platform.channel_accounts.actor_of(ORG, SPEAKER, account.email)).role

    assert await role() is Role.APPROVER
    await sso.save(SYSTEM, settings("approver", enabled=False))
    assert await role() is None
    await sso.save(SYSTEM, settings("viewer"))
    assert await role() is Role.VIEWER
    assert (await platform.channel_accounts.page(ORG, None, None, 9)).items

    crash_once(monkeypatch, platform.users, "set_roles")
    with pytest.raises(Crash):
        await sso.save(SYSTEM, settings(None))
    await sso.rechecks.do_due()
    assert (await role(), await platform.users.places(account)) == (None, [])
    assert not (await platform.channel_accounts.page(ORG, None, None, 9)).items


async def test_it_waits_for_the_first_release_to_be_gone(platform, monkeypatch):
    monkeypatch.setattr(type(platform.first_release), "may_be_running", True)
    sso = wiring.sso_administration(platform)
    await sso.save(SYSTEM, settings("viewer", enabled=False))
    with pytest.raises(SabarError, match="once the upgrade is over"):
        await sso.save(SYSTEM, settings("viewer"))


async def test_the_provider_is_reached_through_the_proxy_and_nowhere_else(tmp_path, authority):
    (ca_file, tls), app, named = authority, web.Application(), {}

    async def describe(request):
        own = dict.fromkeys(("authorization_endpoint", "token_endpoint", "jwks_uri"), issuer)
        return web.json_response({"issuer": issuer} | own | named)

    app.router.add_get("/.well-known/openid-configuration", describe)
    server = TestServer(app)
    await server.start_server(ssl=tls)
    issuer, allowance = f"https://127.0.0.1:{server.port}", Allowance(private=True)
    with Tinyproxy(tmp_path) as proxy:
        egress, distrustful = Egress(proxy=Proxy.at(proxy.url), ca_file=ca_file), Egress()
        network = ProviderNetwork(egress, issuer, allowance)
        assert (await read_metadata(network)).issuer == issuer
        assert proxy.asked() == [f"CONNECT 127.0.0.1:{server.port}"]
        with pytest.raises(SabarError, match="No secure connection"):
            await read_metadata(ProviderNetwork(distrustful, issuer, allowance))
        # The same server under another name, which the allowance does not cover.
        with pytest.raises(SabarError, match="egress policy refuses"):
            await network.get(f"https://localhost:{server.port}/token")
        named["authorization_endpoint"] = "javascript:alert(1)"
        with pytest.raises(SabarError, match="does not use HTTPS"):
            await read_metadata(network)
    for each in (egress, distrustful, server):
        await each.close()
