"""People's own grants in a Slack thread, against a real OAuth server."""

import re

import pytest
from aiohttp import web

from tests.access.estate import stored
from tests.channels.contract import ended_runs, publish
from tests.channels.service import FIRST, SECOND
from tests.channels.slack import SlackService
from tests.oauth.personal import calls_then_repeats, code_for, provider_page, who_am_i
from tests.support.approvals import decide, pending
from tests.support.deployment import Deployment
from tests.support.oauth import App, consent
from tests.support.provider import Call
from tests.support.user import User, ok
from tests.support.waiting import until


@pytest.fixture
async def slack(slack_emulator):
    async with SlackService(slack_emulator) as service:
        await service.open_channel()
        yield service


async def set_up(author, model, oidc, slack, nodes=None):
    app = await App.register(oidc, author.url)
    await author.connect("crm", "http", per_user=True, **app.fields())
    model.script = calls_then_repeats
    await publish(author, slack, nodes or who_am_i())
    return app


async def links(slack, person, count=1):
    async def read():
        said = " ".join(each.text for each in await slack.read_privately(person))
        found = re.findall(r"http\S+token=\w+", said)
        return len(found) >= count and found

    return await until(read)


async def results(slack, count):
    """Whose account each answer in the thread used, or its error's code."""

    async def read():
        said = (each.text for each in await slack.read(FIRST) if each.text.startswith("Result"))
        found = [re.findall(r"\w+", text)[-1] for text in said]
        return len(found) >= count and found

    return await until(read)


async def whisper(slack, person, text, answer):
    """Write in private, and wait for one more message with this in it."""

    async def count():
        return sum(answer in each.text for each in await slack.read_privately(person))

    async def is_answered():
        return await count() > before

    before, place = await count(), (slack.room, slack.thread)
    slack.room = slack.thread = None
    await slack.say(person, text)
    slack.room, slack.thread = place
    await until(is_answered)


async def connect(author, slack, person, login, count=1):
    code = await code_for(author, (await links(slack, person, count))[-1], login)
    await whisper(slack, person, f"Here: {code.lower()}", "is connected")
    return code


async def holders(author):
    listed = ok(await author.api.get("/connections/crm/grants"))["items"]
    return {each["person"]["name"]: each for each in listed}


async def test_two_people_in_one_thread_never_use_each_other_s_grant(
    author, model, oidc, slack, deployment
):
    app = await set_up(author, model, oidc, slack)
    await slack.say(FIRST, "Who am I?")
    codes = [await connect(author, slack, FIRST, "ada")]
    assert await results(slack, 1) == ["ada"]

    await slack.say(SECOND, "And I?")
    await links(slack, SECOND)
    assert len((await app.seen())["calls"]) == 1
    await slack.say(FIRST, "While they look")
    assert await results(slack, 2) == ["ada", "ada"]
    codes.append(await connect(author, slack, SECOND, "bo"))
    await results(slack, 3)
    await app.expire_tokens()
    for person in (FIRST, SECOND):
        await slack.say(person, "Again")
    assert await results(slack, 5) == ["ada", "ada", "bo", "ada", "bo"]

    # One person's end is theirs alone.
    await whisper(slack, SECOND, "sabar disconnect", "'crm' is disconnected")
    assert list(await holders(author)) == [FIRST.name]
    assert ok(await author.api.get("/connections/crm"))["oauth"]["state"] == "per_user"
    await slack.say(FIRST, "Still?")
    await slack.say(SECOND, "And now?")
    declined = await author.anonymous.post((await links(slack, SECOND, 2))[-1])
    assert "You have declined" in declined.text, await slack.read_privately(SECOND)
    assert (await results(slack, 7))[5:] == ["ada", "consent_refused"]

    assert len(await ended_runs(author, 7)) == 7
    thread = [each.text for each in await slack.read(FIRST)]
    assert f"I am waiting for {FIRST.name}" in thread[0]
    sent = [*await links(slack, FIRST), *await links(slack, SECOND)]
    hidden = [*(each.partition("=")[2] for each in sent), *codes, *(await app.seen())["tokens"]]
    documents = [each for table in stored(deployment).values() for each in table]
    seen = repr([thread, model.requests, documents]) + deployment.logs()
    assert (len(sent), [each for each in hidden if each.lower() in seen.lower()]) == (3, [])


async def test_a_forwarded_link_connects_nobody(author, model, oidc, slack):
    app = await set_up(author, model, oidc, slack)
    await slack.say(FIRST, "Who am I?")
    [link] = await links(slack, FIRST)
    assert FIRST.name in (await author.anonymous.get(link)).text

    # The second person consents on the first's link, and the first then sees the code.
    code = await code_for(author, link, "bo")
    await whisper(slack, SECOND, code, "This code is wrong")
    await whisper(slack, FIRST, code, "This code is wrong")
    await code_for(author, link, "bo")
    assert (await holders(author), (await app.seen())["calls"]) == ({}, [])

    code = await connect(author, slack, FIRST, "ada")
    assert await results(slack, 1) == ["ada"]
    await whisper(slack, FIRST, code, "This code is wrong")
    assert (await author.anonymous.get(link)).status_code == 410


async def test_two_runs_share_a_link_and_a_refusal_at_the_provider_ends_both(
    author, model, oidc, slack
):
    await set_up(author, model, oidc, slack)
    model.script = lambda seen: (
        Call("me") if len(seen.tool_results) < 2 else calls_then_repeats(seen)
    )
    await slack.say(FIRST, "One")
    slack.thread = None
    await slack.say(FIRST, "Two")

    async def both_wait():
        return [run["status"] for run in await author.runs()] == ["waiting"] * 2

    await until(both_wait)
    [link] = await links(slack, FIRST)
    back = await consent(await provider_page(author, link), agree=False)
    assert "You have declined" in (await author.anonymous.get(back)).text
    runs = [await author.get(run["id"]) for run in await ended_runs(author, 2)]
    assert [run["last_output"] for run in runs] == ["Result: Error (consent_refused)"] * 2
    assert await links(slack, FIRST) == [link]


async def test_a_lost_or_revoked_grant_is_asked_for_again(author, model, oidc, slack):
    app = await set_up(author, model, oidc, slack)
    await slack.say(FIRST, "Who am I?")
    await connect(author, slack, FIRST, "ada")
    await results(slack, 1)

    await app.revoke()
    await slack.say(FIRST, "Again")
    link = (await links(slack, FIRST, 2))[-1]
    assert (await holders(author))[FIRST.name]["state"] == "reconnect_needed"
    assert ok(await author.api.get("/connections/crm"))["oauth"]["reason"] is None
    await whisper(slack, FIRST, "Sabar link", link)
    await connect(author, slack, FIRST, "ada2", 3)
    assert await results(slack, 2) == ["ada", "ada2"]

    holder = (await holders(author))[FIRST.name]["holder"]
    ok(await author.api.delete(f"/connections/crm/grants/{holder}"))
    await slack.say(FIRST, "Once more")
    await connect(author, slack, FIRST, "ada3", 4)
    assert (await results(slack, 3))[-1] == "ada3"


async def test_an_approver_lends_no_grant_and_a_retry_or_a_fork_borrows_none(
    author, model, oidc, slack, shop
):
    nodes = who_am_i(effect="write", approval="always")
    nodes["me"]["block"]["method"] = "POST"
    app = await set_up(author, model, oidc, slack, nodes)
    await slack.say(FIRST, "Save it")
    [run] = await until(author.runs)
    ok(await decide(author, await pending(author, run["id"])))
    await connect(author, slack, FIRST, "ada")
    assert await results(slack, 1) == ["ada"]
    assert (await app.seen())["calls"] == ["POST /api/me"]

    steps = {
        "chat": slack.trigger | {"next": "check"},
        "check": {"type": "http", "connection": "shop", "url": "/", "next": "me"},
        "me": {"type": "http", "connection": "crm", "url": "/me"},
    }
    await author.publish(steps)
    shop.answer = lambda _: web.Response(status=400)
    await slack.say(FIRST, "Go")
    failed = (await ended_runs(author, 2))[-1]
    shop.answer = lambda _: {}
    ok(await author.api.post(f"/runs/{failed['id']}/retry"))
    fork = ok(await author.api.post(f"/runs/{failed['id']}/fork", json={"from_node": "check"}))
    for run in (failed, fork):
        assert (await author.ended(run["id"]))["error"]["code"] == "speaker_needed"
    assert len((await app.seen())["calls"]) == 1


async def test_a_wait_outlasts_a_sigkill_and_silence_ends_one(tmp_path, model, oidc, slack):
    with Deployment(tmp_path) as deployment:
        sabar = deployment.all_in_one()
        sabar.start()
        async with User(sabar.url, deployment.admin_key) as author:
            await author.connect_model(model)
            await set_up(author, model, oidc, slack)
            await slack.say(FIRST, "Who am I?")
            code = await code_for(author, (await links(slack, FIRST))[0], "ada")
            sabar.kill()
            sabar.env["SABAR_CONSENT_SECONDS"] = "1"
            sabar.start()
            await whisper(slack, FIRST, code, "is connected")
            assert await results(slack, 1) == ["ada"]

            for count in (2, 3):
                await slack.say(SECOND, "And I?")
                assert (await results(slack, count))[-1] == "consent_expired"
            first, second = await links(slack, SECOND, 2)
            assert first != second
            assert (await author.anonymous.get(first)).status_code == 410
            assert len(set(await links(slack, FIRST))) == 1
