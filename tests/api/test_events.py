import asyncio

from tests.support.flows import order_help, question
from tests.support.provider import Drop, Say, Wait, in_order
from tests.support.user import refusal


async def collect(user, run_id, last_id=""):
    return [event async for event in user.events(run_id, last_id)]


async def test_an_ended_runs_events_tell_its_story_and_resume_after_any_of_them(author):
    await author.publish(order_help())
    run_id = (await author.run(question("A-1")))["id"]
    events = await collect(author, run_id)
    assert [kind for _, kind, _ in events] == [
        *("run.started", "step.ended", "step.started"),
        *("call.started", "call.ended") * 3,
        *("step.ended", "run.ended"),
    ]
    tool = events[6][2]["call"]
    assert (tool["name"], tool["input"], tool["output"]["parsed"]["id"]) == (
        "lookup",
        {"id": "A-1"},
        "A-1",
    )
    for index, (event_id, _, _) in enumerate(events):
        assert await collect(author, run_id, event_id) == events[index + 1 :]


async def test_text_arrives_while_the_model_writes_and_a_new_try_starts_it_over(author, model):
    listening, heard = asyncio.Event(), asyncio.Event()
    answers = in_order(Drop("Wrong start"), [Say("Hello there "), Wait(heard), Say("again")])

    async def script(seen):
        await listening.wait()
        return answers(seen)

    model.script = script
    await author.publish(order_help())
    run_id = (await author.start(question("A-1")))["id"]
    text, shown = "", []
    async for event_id, kind, data in author.events(run_id):
        if kind == "call.started":
            listening.set()
        if kind == "text":
            assert event_id is None
            text = text[: data["offset"]] + data["text"]
            shown.append(text)
            if text == "Hello there ":
                heard.set()
    assert shown[0].startswith("Wrong")
    assert "Hello there " in shown
    assert (await author.get(run_id))["last_output"] == "Hello there again"


async def test_a_bad_resume_point_is_refused(author):
    await author.publish(order_help())
    run_id = (await author.run(question("A-1")))["id"]
    response = await author.api.get(f"/runs/{run_id}/events", headers={"Last-Event-ID": "x"})
    assert refusal(response) == (422, "invalid_request")
