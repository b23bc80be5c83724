"""A message whose run does not go smoothly: the person is told, and is never answered twice."""

import asyncio

import pytest
from pymongo import MongoClient

from sabar.integrations.telegram import trigger
from sabar.runtime.runs.start import RunStarter
from sabar.runtime.storage.conversations import Conversations
from sabar.runtime.storage.polls.cursors import PollCursors
from tests.channels.contract import echo, ended_runs, long_answer, publish, texts, words_in
from tests.channels.service import FIRST, Cut
from tests.channels.telegram import TelegramService
from tests.support.bare import crash_once, store_run
from tests.support.chats import Gate, chat
from tests.support.deployment import Deployment
from tests.support.provider import Say, Wait
from tests.support.user import User, ok
from tests.support.waiting import until
from tests.trigger import plugins
from tests.trigger.polling import polling

FAILED = "Sorry, something went wrong, and I could not answer."
STOPPED = "I was stopped before I could answer."


@pytest.fixture
async def service(telegram):
    async with TelegramService.running(telegram) as service:
        yield service


def update(service, number):
    message = {"from": service.account(FIRST), "chat": {"id": 1001, "type": "private"}, "date": 1}
    return {
        "update_id": 10**6 + number,
        "message": message | {"message_id": number, "text": number * "a"},
    }


async def behind_a_slow_turn(author, model, service):
    """Two messages, of which the first is with the model until the gate opens."""
    gate = Gate()
    model.script = lambda seen: [Wait(gate), echo(seen)]
    await publish(author, service, chat())
    await service.say(FIRST, "one")
    await service.say(FIRST, "two")
    await until(lambda: gate.reached)
    return gate


async def test_a_cancel_is_told_whether_or_not_the_turn_had_begun(author, model, service):
    await behind_a_slow_turn(author, model, service)
    for count, run in enumerate(await author.runs(), 1):
        ok(await author.api.post(f"/runs/{run['id']}/cancel"))
        assert await texts(service, FIRST, count) == [STOPPED] * count


async def test_a_turn_that_waits_keeps_its_version(author, model, service):
    gate = await behind_a_slow_turn(author, model, service)
    say = {"type": "transform", "value": "New"}
    await author.publish({"chat": service.trigger | {"next": "say"}, "say": say})
    await service.say(FIRST, "three")
    gate.set()
    assert await texts(service, FIRST, 3) == ["You said one", "You said two", "New"]


async def test_a_turn_that_waits_while_its_workflow_is_deleted_is_told(author, model, service):
    gate = await behind_a_slow_turn(author, model, service)
    ok(await author.api.delete("/workflows/flow"))
    assert (await texts(service, FIRST, 1))[0] == STOPPED
    gate.set()
    await ended_runs(author, 2)
    assert len(await texts(service, FIRST, 2)) == 2


async def test_turns_that_lost_their_connection_fail_and_are_answered_by_a_retry(
    author, model, service
):
    gate = await behind_a_slow_turn(author, model, service)
    ok(await author.api.delete("/connections/bot"))
    gate.set()
    runs = await ended_runs(author, 2)
    assert all("'bot'" in run["error"]["message"] for run in runs)

    async def has_given_up():
        metrics = await author.anonymous.get("/metrics")
        return (
            'sabar_channel_tasks_dropped_total{code="not_found",kind="send_notice"}' in metrics.text
        )

    await until(has_given_up)
    await service.connect(author)
    for run in runs:
        ok(await author.api.post(f"/runs/{run['id']}/retry"))
        assert (await author.ended(run["id"]))["status"] == "succeeded"
    assert [each for each in await texts(service, FIRST, 2) if each != FAILED] == [
        "You said one",
        "You said two",
    ]
    assert len(model.requests) == 2


async def test_a_retry_sends_only_the_missing_parts_and_a_fork_nothing(
    author, model, service, deployment
):
    words, answer = long_answer(service)
    model.script = lambda _: Say(answer)
    await publish(author, service, chat())
    cut = service.cut = Cut(0, taken=True)
    await service.say(FIRST, "go")
    await cut.reached.wait()
    service.blocked.add(int(service.id_of(FIRST)))
    cut.released.set()
    [run] = await ended_runs(author, 1)
    assert "Only 1 of the message's 3 parts" in run["error"]["message"]

    service.blocked.clear()
    ok(await author.api.post(f"/runs/{run['id']}/retry"))
    assert (await author.ended(run["id"]))["status"] == "succeeded"
    fork = ok(await author.api.post(f"/runs/{run['id']}/fork", json={"from_node": "helper"}))
    assert (await author.ended(fork["id"]))["status"] == "succeeded"
    assert words_in(await service.read(FIRST)) == words

    with MongoClient(deployment.mongo.url) as client:
        parts, ours = client.sabar.sent_parts, {"org": author.org}
        assert parts.count_documents(ours) == 1
        ok(await author.api.delete(f"/runs/{run['id']}"))
        assert parts.count_documents(ours) == client.sabar.channel_tasks.count_documents(ours) == 0


async def test_a_blocked_answer_is_withheld_and_a_token_is_shown_as_it_is(author, model, service):
    model.script = lambda seen: Say(seen.user)
    nodes = chat(next="check") | {
        "chat": {"next": "hide"},
        "hide": {"type": "guardrails", "mode": "mask", "checks": {"pii": True}, "next": "helper"},
        "check": {"type": "guardrails", "checks": {"keywords": ["poison"]}},
    }
    service.trigger["language"] = "fr"
    await publish(author, service, nodes)
    await service.say(FIRST, "Write to jo@example.com")
    await service.say(FIRST, "poison")
    assert await texts(service, FIRST, 2) == [
        "Write to <EMAIL_1>",
        "Désolé, je ne peux pas répondre à cela.",
    ]


async def test_a_spent_budget_is_told(author, model, service):
    model.script = echo
    await publish(author, service, chat())
    ok(await author.api.put("/budgets", json={"period": "day", "tokens": 0}))
    await service.say(FIRST, "hello")
    assert await texts(service, FIRST, 1) == [FAILED]
    assert (await ended_runs(author, 1))[0]["error"]["code"] == "budget_exceeded"


async def test_a_timeout_is_told(author, model, service):
    model.script = lambda _: Wait(asyncio.Event())
    await publish(author, service, chat(timeout=0.2))
    await service.say(FIRST, "hello")
    assert await texts(service, FIRST, 1) == [FAILED]


async def test_a_message_that_comes_twice_at_once_counts_once_against_the_limit(
    author, model, service
):
    model.script = echo
    service.trigger["rate_limit"] = {"per_caller": 2, "window": "1h"}
    await publish(author, service, chat())
    for number in (1, 2):
        await asyncio.gather(*(service.redeliver(update(service, number)) for _ in range(3)))
    assert await texts(service, FIRST, 2) == ["You said a", "You said aa"]


async def test_a_full_backlog_has_the_service_try_again_and_tells_the_person(
    tmp_path, model, service
):
    with Deployment(tmp_path, SABAR_MAX_BACKLOG_RUNS="3") as deployment:
        (sabar := deployment.all_in_one()).start()
        async with User(sabar.url, deployment.admin_key) as author:
            await author.connect_model(model)
            await behind_a_slow_turn(author, model, service)
            with pytest.raises(AssertionError, match="backlog_full"):
                await asyncio.gather(*(service.redeliver(update(service, n)) for n in (7, 8, 9)))
            assert (await texts(service, FIRST, 1))[0].startswith("Too many messages are waiting")


@pytest.mark.parametrize("point", ["before a run", "after a run", "before the offset"])
async def test_a_poll_that_crashes_confirms_no_update_whose_run_is_not_stored(
    servers, telegram, monkeypatch, point
):
    async with TelegramService.running(telegram, path=None) as service, polling(servers) as world:
        await world.connect("bot", "telegram", base_url=service.url, secret=service.token)
        monkeypatch.setattr(trigger, "_WAIT_SECONDS", 0)
        await plugins.publish(world.platform, new=service.trigger)
        await world.found()
        for text in "ab":
            await service.say(FIRST, text)
        owner, method = (PollCursors, "save") if "offset" in point else (RunStarter, "start")
        crash_once(monkeypatch, owner, method, after=point.startswith("after"))

        heard = await world.poll()
        assert not any(each["offset"] for each in service.called("getUpdates") if "offset" in each)
        assert heard + await world.found() == ["a", "b"]
        assert service.called("getUpdates")[-1]["offset"]


async def test_twins_that_reach_two_replicas_at_once_are_one_turn(platform):
    await platform.conversations.prepare()
    other = Conversations(platform.database, platform.blobs, platform.summaries, platform.log)
    pattern = await store_run(platform, {"start": {"type": "manual"}})
    stored = await asyncio.gather(
        *(
            replica.store_turn(pattern.model_copy(update={"run": f"run_{number}"}), "c", bulk=True)
            for number in range(8)
            for replica in (platform.conversations, other)
        )
    )
    turns = [(each.start.origin.turn.number, each.start.run) for each in stored if each]
    assert turns == [(number + 1, f"run_{number}") for number in range(8)]
