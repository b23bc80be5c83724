"""The Slack channel in a running Sabar, against the emulator."""

import json

import pytest
from aiohttp import web

from sabar.contracts.connections import Allowance, Connection
from sabar.contracts.limits import Limits
from sabar.integrations.slack import Slack
from sabar.runtime.connections.network import ConnectionNetwork
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import Credentials
from sabar.sdk import SabarError, Speaker
from tests.channels.contract import ChannelContract, echo, ended_runs, messages, publish, texts
from tests.channels.service import FIRST, SECOND
from tests.channels.slack import (
    BOT,
    SIGNING_SECRET,
    TEAM,
    THIRD,
    SlackService,
    email_of,
)
from tests.support.browser import Browser
from tests.support.chats import chat
from tests.support.flows import EXAMPLES
from tests.support.provider import Call, Fail, Say
from tests.support.user import ok
from tests.support.waiting import until

WHO = {"chat": {"next": "who"}, "who": {"type": "transform", "value": "{event.user}"}}


@pytest.fixture
async def service(slack_emulator):
    async with SlackService(slack_emulator) as slack:
        yield slack


@pytest.fixture
async def network(service):
    """Sabar's own way to the service, for calling the kind in this process."""
    egress, allowance = Egress(), Allowance(private=True, http=True)
    connection = Connection(name="s", provider="slack", base_url=service.url, allowance=allowance)
    yield ConnectionNetwork(egress, Limits(), Credentials(connection, service.token))
    await egress.close()


async def join(author, person, role):
    async with Browser(author.url) as browser:
        await browser.join(author, role, email_of(person))


async def send(author, service, to, **settings):
    """Run a `send_message` step."""
    await service.connect(author)
    step = {"type": "send_message", "connection": "slack", "to": to, "text": "Hi"} | settings
    await author.publish({"start": {"type": "manual", "next": "tell"}, "tell": step})
    return await author.run()


class TestSlack(ChannelContract):
    pass


async def test_a_thread_is_followed_once_the_app_is_mentioned_in_it(author, model, service):
    model.script = echo
    await publish(author, service, chat())
    room = await service.open_channel()
    for person, text in (
        (FIRST, "before"),
        (SECOND, "unasked"),
        (FIRST, f"<@{BOT}> ask <@{service.id_of(THIRD)}> one"),
        (SECOND, f"<@{service.id_of(FIRST)}> aside"),
        (SECOND, "two"),
    ):
        await service.deliver(await service.write(person, text))

    assert await texts(service, FIRST, 2) == ["You said one", "You said two"]
    runs = await ended_runs(author, 2)
    assert [run["conversation"] for run in runs] == [f"slack:{room}:{service.thread}"] * 2
    assert model.requests[0].user == f"ask @Third Person ({service.id_of(THIRD)}) one"
    assert len(model.requests[1].history) == 3


@pytest.mark.parametrize(
    ("details", "has_email", "is_member"),
    [
        ({}, True, True),
        ({"team_id": "T0SISTER00", "enterprise_user": {"teams": [TEAM]}}, True, True),
        ({"is_restricted": True}, True, False),
        ({"is_email_confirmed": False}, False, False),
        ({"team_id": "T0THEIRS00"}, False, False),
        ({"is_stranger": True}, False, False),
    ],
)
async def test_only_a_full_member_of_the_workspace_is_known_by_their_address(
    service, network, details, has_email, is_member
):
    service.details[service.id_of(FIRST)] = details
    speaker = Speaker(id=service.id_of(FIRST), channel="slack")
    found = await Slack(**service.connection()).complete(speaker, None, None, network)

    assert found.speaker.name == FIRST.name
    assert found.speaker.email == (email_of(FIRST) if has_email else None)
    assert found.member_email == (email_of(FIRST) if is_member else None)


async def test_a_person_is_looked_up_once_for_a_burst(author, service):
    await publish(author, service, WHO)
    for text in ("one", "two"):
        await service.say(FIRST, text)

    assert json.loads((await texts(service, FIRST, 2))[1])["email"] == email_of(FIRST)
    assert len(service.called("users.info")) == 1


@pytest.mark.parametrize(("language", "start"), [(None, "Désolé"), ("en", "Sorry")])
async def test_sabar_speaks_the_person_s_language_unless_the_trigger_names_one(
    author, model, service, language, start
):
    model.script = lambda _: Fail(401)
    service.details[service.id_of(FIRST)] = {"locale": "fr-FR"}
    service.trigger["language"] = language
    await publish(author, service, chat())
    await service.say(FIRST, "Bonjour")

    assert (await texts(service, FIRST, 1))[0].startswith(start)


async def test_an_audio_clip_is_transcribed(author, model, service):
    model.script = echo
    service.trigger["transcribe"] = {"connection": "openai", "model": "gpt-transcribe"}
    await publish(author, service, chat())
    message = await service.write(FIRST, "", {"audio_message.m4a": b"\0\0\0 ftypM4A \xff"})
    service.details[message["files"][0]["id"]] = {"subtype": "slack_audio", "mimetype": "video/mp4"}
    await service.deliver(message)

    assert await texts(service, FIRST, 1) == ["You said there"]
    assert model.heard[0]["file"][1] == b"\0\0\0 ftypM4A \xff"


async def test_a_file_held_elsewhere_is_not_fetched_and_the_others_arrive(service, network, shop):
    names = ("moved.txt", "linked.txt", "page.html")
    message = await service.write(FIRST, "", dict.fromkeys(names, b"<p>Text"))
    moved, linked, page = (file["id"] for file in message["files"])
    service.details[moved] = {"url_private_download": f"{shop.url}/file"}
    service.details[linked] = {"is_external": True}
    service.details[page] = {"mimetype": "text/html"}
    pending = {"files": dict.fromkeys((moved, linked, page), "?") | {"F0GONE0000": "gone.txt"}}
    speaker = Speaker(id=service.id_of(FIRST), channel="slack")
    found = await Slack(**service.connection()).complete(speaker, None, pending, network)

    assert [(file.name, file.content) for file in found.files] == [("page.html", b"<p>Text")]
    assert list(found.unread) == ["moved.txt", "linked.txt", "gone.txt"]
    assert shop.received == []


async def test_a_sign_in_page_is_not_taken_for_the_file(author, model, service):
    model.script = echo
    await publish(author, service, chat())
    service.answers["download"] = web.Response(text="<html>Sign in", content_type="text/html")
    await service.say(FIRST, "here", {"order.pdf": b"%PDF-1.4"})

    await ended_runs(author, 1)
    assert "'order.pdf' did not arrive: Slack gave its sign-in page" in model.requests[0].user


@pytest.mark.parametrize("to", ["name", "id", "person"])
async def test_a_step_sends_text_and_a_file_to_a_channel_or_a_person(author, service, to):
    place = service.id_of(FIRST) if to == "person" else await service.open_channel("orders")
    file = {"name": "a.txt", "content": "é"}
    run = await send(author, service, "#orders" if to == "name" else place, attachments=[file])

    assert run["status"] == "succeeded", run["error"]
    sent = [(each.text, each.files) for each in await service.read(FIRST)]
    assert sent == [("Hi", {}), ("", {"a.txt": "é".encode()})]


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        ({}, "Invite it there"),
        ({"scopes": ()}, "lacks a scope: 'chat:write'. Add it"),
        ({"answers": {"chat.postMessage": {"ok": False, "error": "token_revoked"}}}, "OAuth Token"),
    ],
)
async def test_a_refusal_says_what_to_do(author, service, fault, advice):
    vars(service).update(fault)
    run = await send(author, service, await service.open_channel(with_app=False))
    assert advice in run["error"]["message"]


async def test_an_error_that_quotes_the_secrets_is_scrubbed(author, service):
    error = f"{service.token} {SIGNING_SECRET}"
    service.answers["chat.postMessage"] = {"ok": False, "error": error}
    message = (await send(author, service, "#orders"))["error"]["message"]
    assert "Slack refused the request" in message
    assert [secret for secret in error.split() if secret in message] == []


async def test_a_message_waits_out_a_429_on_the_look_up_of_its_sender(author, service):
    await publish(author, service, WHO)
    service.answers["users.info"] = web.Response(status=429, headers={"retry-after": "1"})
    await service.say(FIRST, "hello")
    await until(lambda: service.called("users.info"))
    service.answers.clear()

    assert FIRST.name in (await texts(service, FIRST, 1))[0]
    assert len(service.called("users.info")) == 2


async def test_a_step_that_slack_may_have_done_is_not_repeated(author, service):
    service.answers["chat.postMessage"] = {"ok": False, "error": "internal_error"}
    run = await author.at_rest((await send(author, service, "#orders", retry={"times": 2}))["id"])
    assert (len(run["awaiting"]), len(service.called("chat.postMessage"))) == (1, 1)


async def test_the_connection_s_test_names_the_workspace_and_what_is_missing(service, network):
    kind = Slack(**service.connection())
    report = await kind.test(network)
    assert report.checked == ["Slack accepted the token of 'sabar' in 'Emulate'"]
    assert report.unchecked == ["Only a request from Slack can confirm the signing secret"]

    service.scopes = ("chat:write", "users:read")
    assert any("'files:read'" in each for each in (await kind.test(network)).unchecked)
    service.scopes = ("chat:write",)
    with pytest.raises(SabarError, match="lacks a scope: 'users:read'"):
        await kind.test(network)
    service.token = "xoxb-another"
    with pytest.raises(SabarError, match="refused the token"):
        await kind.test(network)


async def test_the_help_desk_example_gives_access_once_an_approver_presses(
    author, model, shop, service
):
    asked = Call("grant_access", {"application": "crm", "reason": "New in sales"})
    model.script = lambda seen: Say("You have **access**.") if seen.tool_results else asked
    await service.connect(author)
    await author.connect("helpdesk", "http", base_url=shop.url)
    await join(author, SECOND, "approver")
    name = service.trigger["path"] = "slack-help-desk"
    ok(await author.api.put(f"/workflows/{name}", content=(EXAMPLES / f"{name}.yaml").read_bytes()))
    ok(await author.api.post(f"/workflows/{name}/publish"))
    await service.open_channel()
    await service.say(FIRST, "I need the CRM")

    [request] = await messages(service, FIRST, 1)
    await service.press(FIRST, request.buttons["Approve"])
    await until(lambda: service.acknowledgements(FIRST))
    assert shop.received == []

    await service.press(SECOND, request.buttons["Approve"])
    await ended_runs(author, 1)
    await until(lambda: service.called("chat.update"))
    assert json.loads(shop.received[0].body)["slack_user"] == service.id_of(FIRST)

    async def is_settled():
        card, answer = await service.read(FIRST)
        return not card.buttons and answer.text == "You have *access*."

    await until(is_settled)
