"""The channels' set-up guides, through the API and the command line."""

import time

import pytest

from sabar.runtime.storage.polls.timers import retry_failing_polls
from sabar_api.public_addresses import address_warnings
from tests.channels.contract import ended_runs
from tests.channels.service import FIRST
from tests.channels.slack import signed
from tests.channels.telegram import TelegramService, emulator
from tests.channels.whatsapp_server import NUMBER, WhatsAppServer, notification
from tests.cli.terminal import Terminal
from tests.support.user import ok, refusal
from tests.support.waiting import until

SAY = {"say": {"type": "transform", "value": "{input}!"}}


@pytest.fixture
async def service(tmp_path):
    with emulator(tmp_path) as url:
        async with TelegramService.running(url) as service:
            yield service


async def guides(user, **headers):
    listed = ok(await user.api.get("/workflows/flow/channels", headers=headers))["items"]
    return {each["node"]: each for each in listed}


async def register(user, node):
    return await user.api.post("/workflows/flow/channels/register", json={"node": node})


@pytest.mark.parametrize(
    ("base", "warning"),
    [
        ("https://sabar.example.com", None),
        ("https://sabar.example.com:8443/under", None),
        ("https://sabar.example.com:9000", "only the ports"),
        ("http://sabar.example.com", "only HTTPS"),
        ("https://localhost", "cannot reach 'localhost'"),
        ("https://laptop.local.", "cannot reach"),
        ("https://192.168.1.4", "cannot reach"),
        ("http://[::1]:8000", "cannot reach"),
        (None, "does not know"),
    ],
)
def test_an_address_that_a_service_cannot_call_is_warned_of(base, warning):
    assert [warning in each for each in address_warnings(base)] == ([True] if warning else [])


async def test_an_unfinished_draft_has_its_guides(user):
    nodes = {
        "slack": {"type": "slack_trigger", "path": "/team/"},
        "phone": {"type": "whatsapp_trigger", "path": "not a path", "connection": ["odd"]},
        "bot": {"type": "telegram_trigger", "connection": "missing"},
        "mail": {"type": "email_trigger"},
        "hook": {"type": "webhook", "path": "in"},
        "odd": 3,
    }
    ok(await user.save(nodes))
    found = await guides(user)

    url, slack = f"{user.url}/hooks/{user.org}/team", found["slack"]
    assert list(found) == ["slack", "phone", "bot", "mail"]
    assert [each["url"] for each in found.values()] == [url, None, None, None]
    assert [bool(each["warnings"]) for each in found.values()] == [True, False, False, False]
    assert url in slack["snippet"]
    assert url in " ".join(slack["steps"])
    for each in found.values():
        assert each["steps"]
        assert "{url}" not in " ".join(each["steps"])
        assert (each["connection"], each["published"]) == (None, "no")
    french = (await guides(user, **{"Accept-Language": "fr"}))["bot"]["steps"]
    assert set(french).isdisjoint(found["bot"]["steps"])


async def test_only_a_published_trigger_of_a_service_that_takes_it_is_registered(user):
    await user.connect("app", "slack", base_url="http://127.0.0.1:9", secret="xoxb-dummy")
    slack = {"type": "slack_trigger", "connection": "app", "path": "in", "next": "say"}
    await user.publish({"slack": slack} | SAY)

    assert refusal(await register(user, "say")) == (404, "not_found")
    assert refusal(await register(user, "slack"))[1] == "wrong_connection"
    ok(await user.save({"slack": slack | {"path": "other"}} | SAY))
    assert (await guides(user))["slack"]["published"] == "changed"
    await user.publish({"rival": slack | {"path": "rival"}} | SAY, "second")
    _, rival = (await guides(user))["slack"]["warnings"]
    assert "'rival' of the workflow 'second' uses this connection too" in rival


async def test_a_bot_is_set_up_from_the_command_line(user, service, tmp_path):
    sabar = Terminal(tmp_path, SABAR_URL=user.url, SABAR_API_KEY=user.key)
    nodes, url = (
        {"chat": service.trigger | {"next": "say"}} | SAY,
        f"{user.url}/hooks/{user.org}/in",
    )
    await service.connect(user)
    ok(await user.save(nodes))
    guide = await sabar("channels", "guide", "flow")
    assert f"chat (Telegram): {url}\n  1. In Telegram" in guide.out
    assert "cannot reach '127.0.0.1'" in guide.err
    assert "is not published" in (await sabar("channels", "test", "flow", status=1)).out

    await user.publish(nodes)
    await sabar("channels", "register", "flow")
    assert service.webhook["url"] == f"{url}?bot=TestNameBot"
    await user.run("not from Telegram", trigger="chat")
    assert "No message has come" in (await sabar("channels", "test", "flow")).out

    await service.say(FIRST, "hello")
    await ended_runs(user, 2)
    tested = await sabar("channels", "test", "flow", "chat")
    assert "a webhook at '127.0.0.1'" in tested.out
    assert "The last message came at" in tested.out


async def test_a_missing_or_wrong_signing_secret_shows_in_the_guide(user, tmp_path):
    sabar = Terminal(tmp_path, SABAR_URL=user.url, SABAR_API_KEY=user.key)
    await user.connect("app", "slack", base_url="http://127.0.0.1:9", secret="xoxb-dummy")
    slack = {"type": "slack_trigger", "connection": "app", "path": "in", "next": "say"}
    await user.publish({"slack": slack} | SAY)

    async def refused(**headers):
        return (await guides(user, **headers))["slack"]["refused"]

    async def posts_and_gets(status):
        return (await user.hook(content="{}", headers=signed("{}"))).status_code == status

    assert await refused() is None
    assert "'Signing secret' is set" in (await guides(user))["slack"]["error"]["message"]
    assert "error (invalid_setting)" in (await sabar("channels", "test", "flow", status=1)).err
    assert await posts_and_gets(503)
    assert "has no signing secret" in (await refused())["failure"]["message"]

    ok(await user.api.patch("/connections/app", json={"signing_secret": "mistyped"}))
    assert (await refused(), (await guides(user))["slack"]["error"]) == (None, None)
    await until(lambda: posts_and_gets(401))
    assert "Check the connection's signing secret" in (await refused())["failure"]["message"]
    assert "secret de" in (await refused(**{"Accept-Language": "fr"}))["failure"]["message"]
    assert "A request was refused" in (await sabar("channels", "test", "flow", status=1)).err


async def test_a_mistyped_phone_number_id_shows_in_the_guide(user):
    async with WhatsAppServer() as service:
        await service.connect(user)
        await user.publish({"phone": service.trigger | {"next": "say"}} | SAY)
        message = service.message(FIRST, "text", {"body": "hello"})
        await service.redeliver(notification(message, number="7"))
    said = (await guides(user))["phone"]["refused"]["failure"]["message"]
    assert f"ID '7' was ignored, as the connection's ID is '{NUMBER}'" in said
    assert await user.runs() == []


async def test_a_refusal_at_a_connections_own_address_is_shown_with_that_address(user, tmp_path):
    sabar = Terminal(tmp_path, SABAR_URL=user.url, SABAR_API_KEY=user.key)
    await user.connect("app", "slack", base_url="http://127.0.0.1:9", secret="xoxb-dummy")
    tell = {"type": "send_message", "connection": "app", "to": "C123"}
    await user.publish({"start": {"type": "manual", "next": "tell"}, "tell": tell})
    await user.anonymous.post(f"{user.url}/hooks/{user.org}/@app", content="{}")
    assert "has no signing secret" in (await sabar("approvals", "address", "app")).err

    ok(await user.api.patch("/connections/app", json={"signing_secret": "new"}))
    assert ok(await user.api.get("/connections/app/address"))["refused"] is None


async def test_a_failing_bot_is_polled_as_soon_as_its_token_is_mended(platform):
    later = time.time() + 300
    polls = [
        {"node": "failing", "due": later, "failures": 9, "holder": None},
        {"node": "polling", "due": later, "failures": 9, "holder": "someone"},
        {"node": "sound", "due": later, "failures": 0, "holder": None},
    ]
    table = platform.workflows.table
    for name in ("bot", "other"):
        published = {"uses": {"connections": [name]}, "polls": polls}
        await table.of("acme").insert({"_id": name, "name": name, "published": published})

    await retry_failing_polls(table, "acme", "bot")
    assert [
        (workflow["name"], timer["node"])
        for workflow in await table.of("acme").find({})
        for timer in workflow["published"]["polls"]
        if timer["due"] <= time.time()
    ] == [("bot", "failing")]


async def test_a_channel_that_leads_nowhere_is_warned_of(user):
    await user.connect("app", "slack", base_url="http://127.0.0.1:9", secret="xoxb-dummy")
    slack = {"type": "slack_trigger", "connection": "app", "path": "in"}
    [warning] = ok(await user.save({"slack": slack}))["warnings"]
    assert "leads to no node" in warning["message"]
