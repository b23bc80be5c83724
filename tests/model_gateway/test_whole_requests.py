"""Model calls that carry only what is new, between real orchestrators, NATS and a real log."""

import json
import random
from collections import Counter

import pytest
from aiohttp import web
from pymongo import MongoClient

from sabar.contracts.documents import FileText
from sabar.contracts.failures import Failure
from sabar.contracts.guardrails import PassageResult, ScreeningResult
from sabar.contracts.messages import CallModel, CancelRun, RetryRun, RunAction, ScreenText
from sabar.contracts.subjects import Queue
from sabar.contracts.values import FileRef, Output
from sabar.engine.machine.commands import command_for
from sabar.runtime.messaging.bus import BLOB_HEADER, Bus
from sabar.runtime.security.decision_links import new_decision_token
from sabar.runtime.storage import blobs
from sabar.runtime.storage.first_release import FirstRelease
from sabar.runtime.storage.run_log import RunLog
from sabar_model_gateway import main
from sabar_model_gateway.whole_requests import WholeRequests
from sabar_orchestrator.main import build_driver
from tests.engine.simulation import agent_flow, asks, collect, reply, split, start, tool
from tests.model_gateway.caller import user
from tests.support.bare import ORG, queued, running, store_run
from tests.support.flows import answer_to, order_help, question
from tests.support.waiting import until

PROMPT = "Be thorough. " * 700
RESULT = "é" * 2000
PDF = FileRef(file="0" * 32, name="a.pdf", content_type="application/pdf", size=1)


def flow(model=None, **agent):
    return agent_flow({"instructions": PROMPT, "max_steps": 100, **agent}, model, lookup=tool())


class Run:
    """One run, whose messages go to either of two orchestrators. The test plays the workers."""

    def __init__(self, platform, monkeypatch):
        self.platform, self.open = platform, []
        self._drivers, self._random = [build_driver(platform) for _ in "ab"], random.Random(1)
        send = Bus.send

        async def sending(bus, queue, message, *more, **options):
            await send(bus, queue, message, *more, **options)
            if isinstance(message, CallModel | RunAction | ScreenText):
                self.open.append(type(message).model_validate_json(message.model_dump_json()))

        monkeypatch.setattr(Bus, "send", sending)

    async def start(self, nodes, value="Hello", **origin):
        begin = await store_run(self.platform, nodes, value)
        self.begin = begin.model_copy(update={"origin": begin.origin.model_copy(update=origin)})
        await self.take(self.begin)

    async def take(self, message):
        await self._random.choice(self._drivers).handle(message)

    async def whole(self, command):
        state = await self.platform.log.load(ORG, command.run)
        plan = await self.platform.workflows.plan(ORG, state.origin.definition)
        return command_for(state, plan, state.steps[command.step], seq=0, resent=False).request

    async def model_call(self, gateway):
        """Take the oldest open call, and check that the gateway gives its whole request."""
        command = self.open.pop(0)
        assert await gateway.restored(command, command.abridgement) == await self.whole(command)
        return command

    async def uses_tool(self, command, text=RESULT):
        await self.take(command.finished(reply=reply(asks("lookup", {"id": "1"}))))
        await self.take(self.open.pop().finished(output=Output(raw=text)))


@pytest.fixture
def run(platform, monkeypatch):
    return Run(platform, monkeypatch)


class CountedLog:
    def __init__(self, log: RunLog):
        self._log, self.commits = log, Counter()

    async def reach(self, head, seq):
        self.commits.update(range(head.seq + 1, seq + 1))
        return await self._log.reach(head, seq)


def gateway_of(platform, log=None, **options):
    return WholeRequests(log or platform.log, platform.workflows, **options)


@pytest.mark.parametrize("replicas", [1, 2, 20])
async def test_calls_stay_small_and_no_gateway_reads_a_commit_twice(platform, run, replicas):
    logs = [CountedLog(platform.log) for _ in range(replicas)]
    gateways, sizes, draw = [gateway_of(platform, log) for log in logs], [], random.Random(2)
    await run.start(flow())
    for number in range(25):
        command = await run.model_call(draw.choice(gateways))
        sizes.append(len(command.model_dump_json().encode()))
        await run.uses_tool(command, f"{number} {RESULT}")
    assert max(sizes[1:]) < len(RESULT.encode()) + 1500
    assert {count for log in logs for count in log.commits.values()} == {1}
    if replicas == 1:
        assert list(logs[0].commits) == [1]  # For the tools, which later runs share.


async def test_a_split_s_passes_share_one_reading_of_the_log(platform, run):
    nodes = flow(next="all") | {"start": start("each"), "all": collect()}
    await run.start(nodes | {"each": split("agent", concurrency=1)}, list(range(6)))
    first, log = gateway_of(platform), CountedLog(platform.log)
    second = gateway_of(platform, log)
    for _ in range(6):
        await run.uses_tool(await run.model_call(first))
        command = await run.model_call(second)
        second.forget(command, command.abridgement)
        await run.take(command.finished(reply=reply("Done")))
    assert (set(log.commits.values()), second.transcript_bytes) == ({1}, 0)


@pytest.mark.parametrize("seed", range(3))
async def test_masks_documents_repairs_retries_and_fallbacks_are_restored(platform, run, seed):
    draw, gateways, kinds = random.Random(seed), [gateway_of(platform) for _ in "abc"], Counter()
    nodes = flow(
        {"fallbacks": [{"model": "medium"}], "retry": {"times": 0}},
        guard={"pii": True, "on": ["tool_results"]},
        uses={"model": "model", "tools": ["lookup"], "output": "format"},
    )
    await run.start(nodes | {"format": {"type": "output_format", "schema": {"type": "object"}}})
    for _ in range(70):
        state = await platform.log.load(ORG, run.begin.run)
        if state.ended:
            await run.take(RetryRun(org=ORG, run=state.run, id="r", retries=state.retries))
            kinds["retry"] += 1
        if isinstance(run.open[0], CallModel):
            command = await run.model_call(draw.choice(gateways))
            kinds[kind := draw.choice(["tool", "tool", "repair", "failure"])] += 1
            said = reply(asks("lookup", {"id": "1"}) if kind == "tool" else "Not JSON")
            failure = Failure(code="provider_rejected", message="No")
            outcome = {"failure": failure} if kind == "failure" else {"reply": said}
            await run.take(command.finished(**outcome))
        elif isinstance(command := run.open.pop(0), ScreenText):
            masked = (PassageResult(text=f"<EMAIL_1> {PROMPT}"),) * len(command.screen.passages)
            screened = ScreeningResult(passages=masked)
            await run.take(command.finished().model_copy(update={"screened": screened}))
            kinds["mask"] += 1
        elif command.action.type == "http":
            await run.take(command.finished(output=Output(raw="a@x.fr", files=(PDF,))))
        else:
            read = FileText(name=PDF.name, size=1, text="Invoice")
            await run.take(command.finished(output=Output(parsed=read.model_dump())))
            kinds["document"] += 1
    assert set(kinds) == {"tool", "repair", "failure", "retry", "mask", "document"}


async def test_a_long_history_does_not_travel_as_a_message(platform, run):
    history = (user("Q" * 2000), reply("A" * 2000).message) * 100
    await run.start(flow(), history=history)
    sent = await platform.bus.client.jetstream().get_msg(Queue.MODELS.stream, 1)
    assert BLOB_HEADER not in sent.headers
    assert len(sent.data) < 1500
    assert len((await run.whole(await run.model_call(gateway_of(platform)))).messages) == 201


async def test_an_id_that_is_used_again_gets_nothing_of_the_earlier_run(platform, run):
    gateway = gateway_of(platform)
    await run.start(flow(), "Earlier")
    await run.uses_tool(await run.model_call(gateway))
    late = await run.model_call(gateway)
    await run.take(CancelRun(org=ORG, run=late.run, id="c"))
    await platform.log.blank(ORG, [late.run])
    assert await gateway_of(platform).restored(late, late.abridgement) is None

    await platform.log.delete(ORG, [late.run])
    origin = run.begin.origin.model_copy(update={"event": {"body": "Later"}})
    run._drivers = [build_driver(platform)]
    await run.take(run.begin.model_copy(update={"origin": origin}))
    await run.uses_tool(run.open.pop())
    assert (await run.whole(await run.model_call(gateway))).messages[0].text == "Later"


async def test_another_organisation_gets_nothing_from_the_caches(platform, run):
    gateway = gateway_of(platform)
    await run.start(flow())
    await run.uses_tool(await run.model_call(gateway))
    foreign = (await run.model_call(gateway)).model_copy(update={"org": "other"})
    assert await gateway.restored(foreign, foreign.abridgement) is None


async def test_the_cache_is_bounded_and_a_pass_outgrows_it(platform, run):
    gateway = gateway_of(platform, capacity=60_000)
    await run.start(flow())
    for _ in range(6):
        await run.uses_tool(await run.model_call(gateway))
        assert 0 < gateway.transcript_bytes <= 60_000


async def test_a_call_that_cannot_be_restored_is_sent_again_whole(platform, run):
    # The log holds this blanked, and so not as the orchestrator's memory does.
    await run.start(flow(), token := new_decision_token())
    serving = main.build(platform).loops[0]
    async with running(serving):
        [signal] = await until(lambda: queued(platform, Queue.RESULTS))
    await run.take(signal)
    again = (await queued(platform, Queue.MODELS))[-1]
    assert (again.kind, again.attempt, again.request.instructions) == ("call_model", 1, PROMPT)
    assert token not in json.dumps(again.model_dump(mode="json"))


async def test_a_link_that_the_first_release_logged_is_not_restored(platform, run, monkeypatch):
    link = f"/approvals/apr_{'0' * 32}?token={'t' * 43}"
    with monkeypatch.context() as first_release:
        first_release.setattr(blobs, "without_decision_tokens", lambda content: content)
        await run.start(flow(), link)
    await run.uses_tool(run.open.pop())
    command = run.open.pop()
    assert link in (await run.whole(command)).messages[0].text
    assert await gateway_of(platform).restored(command, command.abridgement) is None


async def test_small_calls_and_those_beside_the_first_release_are_whole(run, monkeypatch):
    await run.start(flow(instructions="Be brief"))
    monkeypatch.setattr(FirstRelease, "may_be_running", True)
    await run.start(flow())
    assert [(each.kind, len(each.request.tools)) for each in run.open] == [("call_model", 1)] * 2


async def test_a_model_gets_the_whole_of_an_abridged_call(author, model):
    await author.publish(order_help(helper={"instructions": PROMPT}))
    assert (await author.run(question("A-1")))["last_output"] == answer_to("A-1")
    assert [(seen.instructions, seen.tools) for seen in model.requests] == [
        (PROMPT, ["lookup"])
    ] * 2
    assert "A-1" in model.requests[1].tool_results[0]


async def test_a_tool_s_json_is_logged_once_and_still_shown(author, shop, deployment):
    order = {"id": "A-1", "status": "shipped", "lines": [{"sku": f"S-{n}"} for n in range(200)]}
    shop.answer = lambda _: web.json_response(order)
    await author.publish(order_help())
    run = await author.run(question("A-1"))
    assert (await author.steps(run["id"]))["helper"]["calls"][1]["output"]["parsed"] == order
    with MongoClient(deployment.mongo.url) as client:
        commits = client.sabar.commits.find({"_id": {"$regex": f"^{run['id']}/"}})
        [returned] = [each["facts"] for each in commits if "tool_returned" in each["facts"]]
    assert returned.count("S-199") == 1
