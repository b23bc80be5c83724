"""A stop that races with the gateway, against a real NATS."""

import asyncio

from sabar.contracts import subjects
from sabar.contracts.conversations import Turn
from sabar.contracts.messages import CancelRun, Heard, TextAsked, TextStreamed
from sabar.contracts.subjects import Queue
from sabar_model_gateway import streaming
from sabar_model_gateway.streaming import TextStream
from tests.engine.simulation import agent_flow
from tests.support.bare import ORG, queued, store_run
from tests.support.waiting import until


async def answering(platform, driver):
    """The model call of a chat's first turn."""
    begin = await store_run(platform, agent_flow(), "Hello")
    origin = begin.origin.model_copy(update={"turn": Turn(conversation="c", number=1)})
    await driver.handle(begin.model_copy(update={"origin": origin}))
    return (await queued(platform, Queue.MODELS))[0]


async def stopped(platform, driver, call):
    await driver.handle(CancelRun(org=ORG, run=call.run, id="stop"))
    return await platform.log.load(ORG, call.run)


async def test_a_stop_that_overtakes_the_result_keeps_the_text_that_was_read(platform, replica):
    call = await answering(platform, replica())
    async with TextStream(platform.bus, call) as stream:
        await stream.add("All of it")
    assert (await stopped(platform, replica(), call)).partial_reply.text == "All of it"


async def test_no_text_goes_out_after_that_which_the_stop_has_kept(platform, replica):
    call = await answering(platform, replica())
    async with TextStream(platform.bus, call) as stream:
        await stream.add("Some")
        state = await stopped(platform, replica(), call)
        await stream.add(" more")
        assert stream.stop() == state.partial_reply.text == "Some"


async def test_reasoning_that_was_streamed_is_not_kept_as_the_answer(platform, replica):
    call = await answering(platform, replica())
    async with TextStream(platform.bus, call) as stream:
        await stream.add("Five? No.</think>\n\nFour, si")
        assert (await stopped(platform, replica(), call)).partial_reply.text == "Four, si"


async def test_a_turn_is_stopped_though_no_gateway_answers(platform, replica):
    state = await stopped(platform, replica(), await answering(platform, replica()))
    assert (state.status, state.partial_reply) == ("cancelled", None)


async def test_text_that_nobody_reads_waits_for_a_reader(platform, replica, monkeypatch):
    monkeypatch.setattr(streaming, "_GATHER_SECONDS", 0)
    call, bus, said = await answering(platform, replica()), platform.bus, []

    async def says_more():
        said.append(f"{len(said)} ")
        await stream.add(said[-1])
        return stream._unheard

    async def next_text():
        return TextStreamed.model_validate_json((await asyncio.wait_for(hints.get(), 10)).data).text

    async with TextStream(bus, call) as stream:
        await until(says_more)
        async with bus.listening(subjects.text(call.run)) as hints:
            await says_more()
            heard = {stream.key: Heard(began=0, chars=0)}
            await bus.hint(subjects.TEXT_ASKED, TextAsked(org=ORG, run=call.run, heard=heard))
            assert await next_text() == "".join(said)
            await says_more()
            assert await next_text() == said[-1]
