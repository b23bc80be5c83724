"""What Sabar does around a plug-in's `receive`, whatever that returns or raises."""

import asyncio
from typing import Annotated

import httpx
import pytest
from structlog.testing import capture_logs

from sabar.contracts.failures import InvalidWorkflow
from sabar.runtime.hosting.web.app import build_app
from sabar.runtime.security.secrets import new_key
from sabar.sdk import ConnectionOf, Event, PushTrigger, Reply, SabarError, TriggerBlock
from sabar_trigger.push import receiver, routes
from tests.support.bare import ORG, bare_platform
from tests.support.user import ok, refusal
from tests.trigger.plugins import publish, stored_events

SECRET = "very-secret-value"


class Scripted(PushTrigger):
    event_fields = ("kind",)

    connection: Annotated[str, ConnectionOf(("signing",))] = "sender"

    async def receive(self, request):
        result = Scripted.script(request)
        return await result if asyncio.iscoroutine(result) else result


class RouteOnly(TriggerBlock):
    def route(self):
        return "hooks/in"


@pytest.fixture
async def platform(servers, monkeypatch):
    async with bare_platform(servers, encryption_keys=new_key(), max_backlog_runs=5) as bare:
        monkeypatch.setitem(bare.catalog, "scripted", Scripted)
        monkeypatch.setitem(bare.catalog, "route_only", RouteOnly)
        await bare.connections.create(ORG, "sender", "signing", {"secret": SECRET})
        await publish(bare, hook={"type": "scripted", "path": "in"})
        yield bare


@pytest.fixture
async def send(platform, monkeypatch):
    app = build_app([routes.router])
    app.state.platform = platform
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://x") as client:

        def request(script, method="POST", **options):
            monkeypatch.setattr(Scripted, "script", script, raising=False)
            return client.request(method, f"/hooks/{ORG}/in", **options)

        yield request


def raising(error):
    def script(_):
        raise error

    return script


async def test_a_request_gives_any_number_of_events_and_each_id_runs_once(platform, send):
    assert ok(await send(lambda _: [])) == {"run_ids": []}
    first = ok(await send(lambda _: [Event(1, "a"), Event(2, "b", {"kind": "edit"})]))["run_ids"]
    assert ok(await send(lambda _: Event(3, "b"))) == {"run_id": first[1]}
    reply = await send(lambda _: Reply("<b>ok", events=[Event(4)]))
    assert (reply.status_code, reply.text) == (200, "<b>ok")
    assert reply.headers["content-type"].startswith("text/plain")
    events = await stored_events(platform)
    assert [(each["body"], each.get("kind")) for each in events] == [
        (1, None),
        (2, "edit"),
        (4, None),
    ]

    assert refusal(await send(lambda _: [Event(0)] * 5)) == (429, "backlog_full")
    assert refusal(await send(lambda _: [Event(0)] * 1001)) == (413, "too_large")
    assert refusal(await send(lambda _: [Event(0), Event(object())])) == (422, "invalid_input")
    assert refusal(await send(lambda _: Event(0), "GET")) == (405, "method_not_allowed")
    assert await stored_events(platform) == events


async def test_a_batch_that_is_refused_takes_no_room(send):
    assert refusal(await send(lambda _: [Event(0)] * 6)) == (429, "backlog_full")
    assert len(ok(await send(lambda _: [Event(0)] * 5))["run_ids"]) == 5
    assert (await send(lambda _: Reply("handshake"))).text == "handshake"


async def test_a_full_backlog_refuses_a_webhook_before_its_body_is_parsed(platform, send):
    ok(await send(lambda _: [Event(0)] * 5))
    hook = {"type": "webhook", "path": "in", "auth": "none"}
    signed = {"auth": "signature", "scheme": "github", "connection": "sender"}
    for settings, answer in (
        ({}, (429, "backlog_full")),
        (signed, (401, "bad_signature")),
        ({"respond": "result"}, (400, "malformed_json")),
    ):
        await publish(platform, hook=hook | settings)
        platform.workflows.cache.clear()
        response = await send(None, content="{", headers={"content-type": "application/json"})
        assert refusal(response) == answer


async def test_each_run_has_its_own_copy_of_a_file(platform, send):
    def script(request):
        file = request.attach(f"{SECRET}.txt", "text/plain", request.body)
        return [Event(number, attachments=[file]) for number in (1, 2)]

    runs = ok(await send(script, content=b"hello"))["run_ids"]
    for run, event in zip(runs, await stored_events(platform), strict=True):
        [file] = await platform.blobs.files_of(ORG, run)
        assert event["attachments"] == [file.model_dump()]
        assert (await platform.blobs.get(ORG, file.file, "file")).content == b"hello"


async def test_a_fault_of_the_plug_in_gets_a_clear_reply_with_no_secret(
    platform, send, monkeypatch
):
    monkeypatch.setattr(receiver, "RECEIVE_SECONDS", 0.01)
    faults = [
        (raising(KeyError(SECRET)), 503, "failed (KeyError)"),
        (lambda _: asyncio.Event().wait(), 503, "no answer within"),
        (lambda _: None, 503, "failed (TypeError)"),
        (lambda _: Reply("x", headers={"a": "b\r\nc: d"}), 503, "failed (ValueError)"),
        (raising(SabarError("busy", "Later", retryable=True)), 503, "Later"),
        (raising(SabarError("bad_signature", f"Not {SECRET}")), 401, "Not [secret]"),
    ]
    with capture_logs() as logged:
        for script, status, words in faults:
            response = await send(script)
            assert (response.status_code, words in response.json()["detail"]) == (status, True)
    assert "KeyError: '[secret]'" in logged[0]["exception"]
    assert await stored_events(platform) == []


async def test_a_secret_is_scrubbed_from_events_and_replies_and_must_be_set(platform, send):
    def script(request):
        return Reply(secret := request.secret("sender"), events=[Event({"url": f"/bot{secret}/"})])

    response = await send(script, params={"key": SECRET}, headers={"x-relay": SECRET})
    [event] = await stored_events(platform)
    assert {response.text, event["query"]["key"], event["headers"]["x-relay"]} == {"[secret]"}
    assert event["body"] == {"url": "/bot[secret]/"}
    await platform.connections.delete(ORG, "sender")
    platform.connections.cache.clear()
    assert refusal(await send(script)) == (503, "unavailable")


async def test_a_trigger_with_a_route_and_no_receive_never_answers_500(platform, send, monkeypatch):
    with pytest.raises(InvalidWorkflow, match="no `receive`"):
        await publish(platform, hook={"type": "route_only"})

    class AsReleased(RouteOnly):
        path: str

    # What an earlier release has published stays published.
    monkeypatch.setitem(platform.catalog, "scripted", AsReleased)
    response = await send(lambda _: Event(1))
    assert refusal(response) == (404, "not_found")
    assert "Update its plug-in" in response.json()["detail"]
