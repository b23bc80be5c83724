import pytest

from tests.support.chats import MODEL, Gate, TextFollower, agent, chat, triage
from tests.support.provider import Drop, Say, Wait, in_order


async def test_a_reader_that_joins_or_comes_back_mid_answer_has_each_character_once(author, model):
    first, second = Gate(), Gate()
    model.script = in_order([Say("Un 🥁 "), Wait(first), Say("deux "), Wait(second), Say("trois")])
    await author.publish(chat())
    run_id = (await author.start("Count"))["id"]
    early = TextFollower(author, run_id).connect()
    await early.shows("Un 🥁 ")
    late = TextFollower(author, run_id).connect()
    await late.shows("Un 🥁 ")

    late.connection.cancel()
    first.set()
    await early.shows("Un 🥁 deux ")
    await late.connect().shows("Un 🥁 deux ")
    second.set()
    for screen in (early, late):
        await screen.connection
        assert screen.text == "Un 🥁 deux trois"
    assert "text.reset" not in dict(early.events)


@pytest.mark.parametrize("fallback", [False, True], ids=["retry", "fallback"])
async def test_the_text_of_a_call_that_broke_off_is_replaced(author, model, fallback):
    cut, end = Gate(), Gate()
    model.script = in_order(
        [Say("Wrong start "), Wait(cut), Drop("and")], [Say("Right "), Wait(end), Say("answer")]
    )
    spare = {"fallbacks": [{"connection": "openai", "model": "spare"}]}
    await author.publish(chat() | ({"mini": MODEL | spare} if fallback else {}))
    screen = TextFollower(author, (await author.start("Hello"))["id"]).connect()
    await screen.shows("Wrong start ")
    cut.set()
    await screen.shows("Right ")
    end.set()
    await screen.connection
    assert screen.text == "Right answer"


OUTPUT = {"type": "output_format", "fields": [{"name": "a", "type": "str"}]}
FORK = {"type": "chat_trigger", "next": ["helper", "other"]}
SPLIT = {"type": "split", "items": [1], "next": "helper"}


@pytest.mark.parametrize(
    ("nodes", "answering"),
    [
        (chat(), {"helper"}),
        (triage(), {"seller"}),
        (chat(next="other") | {"other": agent(message="{last_output}")}, {"other"}),
        (chat() | {"chat": FORK, "other": agent()}, {"other"}),
        (chat(next="wrap") | {"wrap": {"type": "set_state", "values": {"a": 1}}}, set()),
        (chat(uses={"model": "mini", "output": "shape"}) | {"shape": OUTPUT}, set()),
        (chat() | {"chat": {"type": "chat_trigger", "next": "each"}, "each": SPLIT}, set()),
        (chat(on_error="continue"), set()),
    ],
    ids=["alone", "triage", "chain", "fork", "followed", "json", "item", "may fail"],
)
async def test_text_is_marked_as_the_answer_only_when_it_is_certain_to_be(
    author, model, nodes, answering
):
    gates = []

    def script(seen):
        gates.append(Gate())
        text = '{"classification": "sales"}' if "Classify" in seen.instructions else '{"a": "%d"}'
        return [Say(text.replace("%d", str(len(gates)))), Wait(gates[-1]), Say(" ")]

    model.script = script
    await author.publish(nodes)
    run_id = (await author.start("Hello"))["id"]
    marked, calls = {}, set()
    async for _, kind, data in author.events(run_id):
        if kind == "text":
            calls.add(data["call"])
            if data["answer"]:
                marked[data["node"]] = marked.get(data["node"], "") + data["text"]
            for gate in gates if len(calls) == len(gates) else ():
                gate.set()
    run = await author.get(run_id)
    assert marked == dict.fromkeys(answering, run["last_output"])
