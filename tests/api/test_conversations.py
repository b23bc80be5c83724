from tests.support.chats import Gate, chat
from tests.support.provider import Fail, Say, Wait, in_order
from tests.support.user import ok, refusal
from tests.support.waiting import until

THREAD = "/workflows/flow/conversations/c1"


def echo(seen):
    return Say(f"Heard {seen.user}")


async def test_conversations_and_their_turns_are_listed_latest_first(author, model):
    model.script = echo
    await author.publish(chat() | {"start": {"type": "manual", "next": "helper"}})
    unnamed = (await author.run("Alone", trigger="chat"))["conversation"]
    for message in ("One", "Two", "Three"):
        await author.run(message, conversation="c1")
    listed = ok(await author.api.get("/workflows/flow/conversations"))["items"]
    assert [(each["id"], each["title"]) for each in listed] == [("c1", "One"), (unnamed, "Alone")]
    assert ok(await author.api.get(THREAD)) == listed[0]
    page = ok(await author.api.get(f"{THREAD}/turns?limit=2"))
    rest = ok(await author.api.get(f"{THREAD}/turns", params={"cursor": page["next"]}))
    assert [(each["turn"], each["reply"]) for each in page["items"] + rest["items"]] == [
        (3, "Heard Three"),
        (2, "Heard Two"),
        (1, "Heard One"),
    ]


async def test_stopping_hangs_up_on_the_provider_and_drops_the_queued_turns(author, model):
    gate = Gate()
    model.script = in_order([Say("A long "), Wait(gate), Say("story")], Say("Short"))
    await author.publish(chat())
    runs = [(await author.start(text, conversation="c1"))["id"] for text in ("A", "B", "C")]
    await until(lambda: gate.reached)
    stopped = ok(await author.api.post(f"{THREAD}/stop"))["items"]
    assert [run["id"] for run in stopped] == runs[::-1]
    assert {(await author.ended(run))["status"] for run in runs} == {"cancelled"}
    await until(lambda: gate.hung_up)

    assert (await author.run("D", conversation="c1"))["last_output"] == "Short"
    assert ok(await author.api.post(f"{THREAD}/stop"))["items"] == []


async def test_a_failed_turn_lets_the_one_behind_it_run(author, model):
    gate = Gate()

    async def script(seen):
        await gate.wait()
        return Fail(400) if seen.user == "Bad" else echo(seen)

    model.script = script
    await author.publish(chat())
    bad, good = [await author.start(text, conversation="c1") for text in ("Bad", "Good")]
    gate.set()
    assert (await author.ended(good["id"]))["last_output"] == "Heard Good"
    assert (await author.get(bad["id"]))["status"] == "failed"
    assert model.requests[-1].history == [("user", "Good")]


async def test_a_conversation_belongs_to_one_organisation_and_one_workflow(
    author, neighbour, model
):
    model.script = echo
    await neighbour.connect_model(model)
    for member, name in ((author, "flow"), (author, "other"), (neighbour, "flow")):
        await member.publish(chat(), name)
    await author.run("Secret", conversation="c1")
    assert ok(await neighbour.api.get("/workflows/flow/conversations"))["items"] == []
    for verb, path in (("GET", THREAD), ("GET", f"{THREAD}/turns"), ("POST", f"{THREAD}/stop")):
        assert refusal(await neighbour.api.request(verb, path)) == (404, "not_found")
    for member, name in ((neighbour, "flow"), (author, "other")):
        await member.run("Hello", name, conversation="c1")
        assert model.requests[-1].history == [("user", "Hello")]


async def test_an_empty_message_or_a_bad_id_is_refused(author):
    await author.publish(chat())
    for body, code in (
        ({"input": " "}, "invalid_input"),
        ({"input": {"text": "Hi"}}, "invalid_input"),
        ({"input": "Hi", "conversation": "a/b"}, "invalid_request"),
    ):
        assert refusal(await author.api.post("/workflows/flow/runs", json=body)) == (422, code)
