"""Renewing tokens: who does it, what is stored, and what each kind of failure means."""

import asyncio
import time
from io import BytesIO

import pytest
from aiohttp import web
from pymongo import MongoClient

from sabar.contracts.failures import RECONNECT_NEEDED, THROTTLED, Interrupted, SabarError
from sabar.runtime.hosting.outages import Outage
from sabar.runtime.oauth import renewal, tokens
from sabar.runtime.security.secrets import Keyring, sealed_by
from sabar.runtime.storage.backups import write_backup
from sabar.runtime.storage.grants import Grants
from tests.oauth.support import KEY, SECRET, Replica, error
from tests.support.bare import ORG, crash_once
from tests.support.waiting import until


async def failure_of(call):
    with pytest.raises(SabarError) as raised:
        await call
    assert not isinstance(raised.value, Interrupted), "nothing took effect"
    return raised.value.failure


def refreshes(issuer):
    return [each["refresh_token"] for each in issuer.asked if "refresh_token" in each]


def hold(issuer):
    """Make the token server wait for the event that this gives."""
    release = asyncio.Event()

    async def wait():
        await release.wait()

    issuer.before = wait
    return release


async def grants_in(platform):
    return await platform.database.table("grants").of(ORG).find({})


async def test_one_replica_refreshes_however_long_it_takes(
    connected, platform, issuer, monkeypatch
):
    monkeypatch.setattr(renewal, "LEASE_SECONDS", 0.5)
    issuer.expire()
    issuer.before = lambda: asyncio.sleep(0.9)
    replicas = [connected, Replica(platform), Replica(platform)]
    answers = await asyncio.gather(*(each.call() for each in replicas * 5))
    assert {(each.status, each.text) for each in answers} == {(200, '{"token": "[secret]"}')}
    assert refreshes(issuer) == ["refresh-1"]


async def test_a_dead_replicas_lease_is_taken_over(connected, platform, issuer, monkeypatch):
    monkeypatch.setattr(renewal, "LEASE_SECONDS", 1)
    _, key = await connected.connections.for_consent(ORG, "crm")
    grants = connected.connections.grants
    assert await grants.take_lease(key, (await grants.read(key)).state, "dead", time.time() + 0.2)
    issuer.expire()
    assert (await connected.call()).status == 200


async def test_a_lease_that_an_outage_ran_out_is_left_to_its_living_holder_at_first(
    connected, platform, issuer, monkeypatch
):
    issuer.expire()
    release, first = hold(issuer), asyncio.create_task(connected.call())
    await until(lambda: refreshes(issuer))
    await platform.database.table("grants").unscoped.update_one({}, {"$set": {"lease.until": 1}})
    take_lease = Grants.take_lease

    async def take_then_let_the_holder_store(*arguments, **options):
        taken = await take_lease(*arguments, **options)
        release.set()
        return taken

    monkeypatch.setattr(Grants, "take_lease", take_then_let_the_holder_store)
    answers = await asyncio.gather(first, Replica(platform).call())
    assert [each.status for each in answers] == [200, 200]
    assert refreshes(issuer) == ["refresh-1"]


async def test_a_refresh_outlives_its_caller_and_holds_up_a_shutdown(connected, platform, issuer):
    issuer.expire()
    release, call = hold(issuer), asyncio.create_task(connected.call())
    await until(lambda: refreshes(issuer))
    call.cancel()
    asyncio.get_running_loop().call_later(0.05, release.set)
    await connected.tokens.close()
    assert (await grants_in(platform))[0]["lease"] is None
    assert (await Replica(platform).call()).status == 200
    assert refreshes(issuer) == ["refresh-1"]


@pytest.mark.parametrize("is_written", [False, True])
async def test_a_rotated_token_outlasts_an_outage(connected, issuer, monkeypatch, is_written):
    crash_once(monkeypatch, Grants, "renew", after=is_written, error=Outage)
    for _ in range(2):
        issuer.expire()
        assert (await connected.call()).status == 200
    assert refreshes(issuer) == ["refresh-1", "refresh-2"]


async def test_a_401_earns_one_resend(connected, shop, issuer):
    shop.answer = lambda _: error("invalid_token", 401)
    assert (await connected.call("POST")).status == 401
    sent = [each.headers["authorization"] for each in shop.received]
    assert sent == ["Bearer access-1", "Bearer access-2"]
    assert (await connected.state()).state == "connected"


async def test_a_token_that_another_replica_replaced_causes_no_refresh(connected, platform, issuer):
    credentials = await connected.open()
    old = await credentials.tokens.token(credentials)
    issuer.expire()
    await Replica(platform).call()
    await credentials.tokens.replace(old)
    assert await credentials.tokens.token(credentials) == "access-2"
    assert refreshes(issuer) == ["refresh-1"]


@pytest.mark.parametrize(
    "answer",
    [
        lambda: error("invalid_grant", 503),
        lambda: error("temporarily_unavailable"),
        lambda: web.Response(status=429, headers={"Retry-After": "7"}),
        lambda: web.Response(status=403, text="<h1>Blocked by the firewall</h1>"),
        lambda: web.Response(text="<h1>Maintenance</h1>"),
        lambda: web.json_response({"access_token": "two\nlines"}),
        lambda: web.json_response({"access_token": "/+" * 8000}),
        lambda: web.Response(status=307, headers={"Location": "/elsewhere"}),
    ],
)
async def test_an_outage_is_retryable_and_keeps_the_grant(connected, issuer, answer):
    issuer.expire()
    issuer.before = answer
    failure = await failure_of(connected.call("POST"))
    assert (failure.code, failure.retryable) == ("oauth_unavailable", True)
    assert ((await connected.state()).state, set(issuer.paths)) == ("connected", {"/token"})
    issuer.before = lambda: None
    assert (await connected.call()).status == 200


async def test_a_token_request_that_is_cut_off_leaves_no_write_in_doubt(connected, issuer):
    issuer.expire()
    issuer.before = lambda: issuer.received[-1].request.transport.abort() or {}
    assert (await failure_of(connected.call("POST"))).retryable
    assert len(refreshes(issuer)) == 1


async def test_a_token_that_still_works_is_used_while_its_renewal_fails(
    connected, issuer, monkeypatch
):
    await connected.set_term(renew_at=time.time())
    issuer.before = lambda: error("server_error", 500)
    assert (await connected.call()).status == 200
    monkeypatch.setattr(tokens, "_PATIENCE_SECONDS", 0.05)
    release = hold(issuer)
    assert (await connected.call()).status == 200
    release.set()
    await connected.tokens.close()
    assert len(refreshes(issuer)) == 2


@pytest.mark.parametrize("answer", [("invalid_grant", 400), ("bad_refresh_token", 200)])
async def test_a_grant_that_is_gone_is_asked_for_once(connected, issuer, shop, answer):
    issuer.expire()
    issuer.before = lambda: error(*answer, error_description=f"refresh-1 of {SECRET} is over")
    before = await connected.changed_at()
    for _ in range(2):
        assert (await failure_of(connected.call())).code == RECONNECT_NEEDED
        await connected.connections.forgive(ORG, "crm")
    state = await connected.state()
    assert state.state == "reconnect_needed"
    assert state.reason.endswith(f"{answer[0]}: [secret] of [secret] is over")
    assert (len(refreshes(issuer)), len(shop.received)) == (1, 1)
    assert await connected.changed_at() == before


async def test_a_new_client_secret_revives_the_grant(connected, issuer):
    issuer.expire()
    issuer.secret = "rotated"
    assert (await failure_of(connected.call())).code == RECONNECT_NEEDED
    stale, before = await connected.open(), await connected.changed_at()
    changed = await connected.connections.change(ORG, "crm", {"secret": "rotated"})
    assert changed.oauth.state == "connected"
    assert await connected.changed_at() > before
    assert (await connected.call(credentials=stale)).status == 200


async def test_a_client_that_never_worked_fails_and_one_that_did_waits(
    replica, shop, issuer, monkeypatch
):
    await replica.add(shop.url, issuer.url, secret="mistyped", grant="client_credentials")
    failure = await failure_of(replica.call())
    assert (failure.code, failure.retryable) == ("oauth_refused", False)
    await replica.connections.change(ORG, "crm", {"secret": SECRET})
    assert (await replica.call()).status == 200

    issuer.expire()
    issuer.before = lambda: error("invalid_client", 401)
    assert (await failure_of(replica.call())).code == RECONNECT_NEEDED
    issuer.before, before = lambda: None, await replica.changed_at()
    assert (await failure_of(replica.call())).code == RECONNECT_NEEDED
    monkeypatch.setattr(renewal, "_REFUSED_CLIENT_SECONDS", 0)
    assert (await replica.call()).status == 200
    assert (await replica.state()).state == "automatic"
    assert await replica.changed_at() > before


async def test_a_token_without_expiry_or_refresh_lasts_until_refused(replica, shop, issuer):
    issuer.shape = lambda answer: {"access_token": answer["access_token"]}
    await replica.add(shop.url, issuer.url)
    assert (await replica.sign_in()).lasts
    shop.answer = lambda got: error("no", 401) if got.path == "/odd" else issuer.guard(got)
    assert (await failure_of(replica.call(url="/odd"))).code == RECONNECT_NEEDED
    assert (await replica.state()).state == "reconnect_needed"
    assert (await replica.call()).status == 200, "one path's refusal stops no other"
    await replica.connections.forgive(ORG, "crm")
    assert ((await replica.state()).state, len(issuer.asked)) == ("connected", 1)


async def test_a_token_that_expires_without_a_refresh_token_needs_a_person(replica, shop, issuer):
    issuer.shape = lambda answer: {"access_token": answer["access_token"], "expires_in": "60"}
    await replica.add(shop.url, issuer.url)
    assert not (await replica.sign_in()).lasts
    await replica.set_term(expires_at=time.time())
    assert (await replica.state()).state == "reconnect_needed"
    assert ((await failure_of(replica.call())).code, shop.received) == (RECONNECT_NEEDED, [])


async def test_a_refresh_token_that_is_not_rotated_is_kept(connected, issuer):
    issuer.shape = lambda answer: {"access_token": answer["access_token"]}
    for _ in range(2):
        issuer.expire()
        assert (await connected.call()).status == 200
    assert refreshes(issuer) == ["refresh-1", "refresh-1"]


@pytest.mark.parametrize("action", ["disconnect", "delete"])
async def test_a_refresh_under_way_brings_no_ended_grant_back(connected, platform, issuer, action):
    issuer.expire()
    release, call = hold(issuer), asyncio.create_task(connected.call())
    await until(lambda: refreshes(issuer))
    await getattr(connected.connections, action)(ORG, "crm")
    release.set()
    assert (await failure_of(call)).code == THROTTLED
    assert await grants_in(platform) == []


async def test_a_new_token_never_goes_to_an_old_address(connected, shop):
    stale = await connected.open()
    fields = {"base_url": f"{shop.url}/v2", "secret": SECRET}
    await connected.connections.change(ORG, "crm", fields)
    await connected.allow()
    await connected.sign_in()
    assert (await failure_of(connected.call(credentials=stale))).code == THROTTLED
    assert shop.received == []


async def test_tokens_are_sealed_and_follow_a_new_key(connected, platform, issuer):
    assert "access-1" not in repr(await grants_in(platform))
    new = b"n" * 32
    rotating = Replica(platform, new, KEY).connections
    assert [await rotating.reseal(each) async for each in rotating.sealed()] == [True, True]
    assert {sealed_by(each.sealed) async for each in rotating.sealed()} == {*Keyring([new]).ids}
    issuer.expire()
    assert (await Replica(platform, new).call()).status == 200


async def test_a_backup_names_the_key_of_tokens(replica, platform, servers, shop, issuer):
    issuer.takes, issuer.secret = "body", None
    await replica.add(shop.url, issuer.url, secret=None)
    await replica.sign_in()
    with MongoClient(servers.mongo.url) as mongo:
        manifest = write_backup(mongo[platform.settings.mongo_database], BytesIO())
    assert manifest["keys"] == Keyring([KEY]).ids
    assert manifest["collections"]["grants"]["count"] == 1


async def test_tokens_whose_key_is_lost_are_replaced_by_connecting_again(connected, platform):
    other = Replica(platform, b"n" * 32)
    await other.connections.change(ORG, "crm", {"secret": SECRET})
    assert (await failure_of(other.call())).code == "secret_unreadable"
    await other.sign_in()
    assert (await other.call()).status == 200
