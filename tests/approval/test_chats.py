"""Questions and approvals in a conversation."""

import pytest

from tests.cli.terminal import Terminal
from tests.guardrail.flows import EMAIL, leaked, masked_agent
from tests.support.approvals import awaited, decide, pending, refund_then_report, refunds
from tests.support.flows import one_step
from tests.support.provider import Say
from tests.support.user import ok, refusal
from tests.trigger.test_completions import client_of


def ask(message, then):
    return {"type": "chat_respond", "mode": "question", "message": message, "next": then}


INTERVIEW = {
    "chat": {"type": "chat_trigger", "next": "hello"},
    "hello": {"type": "chat_respond", "message": "Hello.", "next": "size"},
    "size": ask("Which size?", "colour"),
    "colour": ask("Which colour?", "order"),
    "order": {"type": "transform", "value": "{outputs.size.raw}, {outputs.colour.raw}"},
}


async def test_the_next_message_answers_an_open_question(user):
    await user.publish(INTERVIEW)
    runs = [await user.run(text, conversation="c") for text in ("A shirt", "M", "Red")]
    assert len({run["id"] for run in runs}) == 1
    assert [run["awaiting"][0]["message"] for run in runs[:2]] == ["Which size?", "Which colour?"]
    [turn] = ok(await user.api.get("/workflows/flow/conversations/c/turns"))["items"]
    said = [post["text"] for post in turn["posts"]]
    assert (said, turn["reply"]) == (
        ["Hello.", "Which size?", "M", "Which colour?", "Red"],
        "M, Red",
    )
    assert ok(await user.api.get("/approvals"))["items"] == []


async def test_a_repeated_message_answers_no_second_question(user):
    await user.publish(INTERVIEW)
    for key in ("first", "first", "second", "second"):
        body = {"input": key, "conversation": "c", "wait": True}
        headers = {"Idempotency-Key": key}
        run = ok(await user.api.post("/workflows/flow/runs", json=body, headers=headers))
    assert [post["text"] for post in run["posts"] if post["role"] == "user"] == ["second"]
    assert len(await user.runs()) == 1


async def test_a_question_is_also_answered_at_its_call_and_only_once(user):
    await user.publish(one_step(**ask("Which size?", [])))
    run = await user.run()
    route = f"/runs/{run['id']}/calls/{run['awaiting'][0]['call']}"
    ok(await user.api.post(route, json={"result": "L"}))
    assert (await user.ended(run["id"]))["last_output"] == "L"
    assert refusal(await user.api.post(route, json={"result": "S"})) == (409, "conflict")


async def test_a_childs_question_is_answered_in_its_parents_chat(user):
    await user.publish(INTERVIEW, "child")
    nodes = one_step(type="message_agent", workflow="child")
    await user.publish(nodes | {"start": {"type": "chat_trigger", "next": "step"}})
    run = await user.run("A shirt", conversation="c")
    assert (await awaited(user, run["id"]))["message"] == "Which size?"
    assert (await user.run("S", conversation="c"))["awaiting"][0]["message"] == "Which colour?"
    assert (await user.run("Blue", conversation="c"))["last_output"] == "S, Blue"


async def test_a_pending_approval_does_not_block_the_chat(author, model):
    model.script = lambda seen: (
        Say(seen.history[-2][1]) if seen.user == "Well?" else refund_then_report(seen)
    )
    await author.publish(refunds("chat_trigger"))
    first, second = [await author.start(text, conversation="c") for text in ("Refund", "Well?")]
    assert "waiting for approval" in (await author.ended(second["id"]))["last_output"]
    ok(await decide(author, await pending(author, first["id"])))
    assert (await author.ended(first["id"]))["status"] == "succeeded"


def remembering(**helper):
    nodes = refunds("chat_trigger") | {"notes": {"type": "memory"}}
    nodes["helper"]["uses"]["memory"] = "notes"
    return nodes | {"helper": nodes["helper"] | helper}


async def recalled(author, model):
    """The results that the next turn finds in its history."""
    model.script = lambda seen: Say("Fine") if seen.user == "Well?" else refund_then_report(seen)
    await author.run("Well?", conversation="c")
    return [text for role, text in model.requests[-1].history if role == "tool"]


async def test_a_memory_says_that_a_call_waits_and_then_what_it_gave(author, model):
    await author.publish(remembering())
    first = await author.start("Refund", conversation="c")
    asked = await pending(author, first["id"])
    [result] = await recalled(author, model)
    assert "waiting for a person" in result
    ok(await decide(author, asked))
    await author.ended(first["id"])
    [result] = await recalled(author, model)
    assert "shipped" in result


async def test_a_memory_says_that_a_stopped_turns_call_never_ran(author, model):
    await author.publish(remembering())
    first = await author.start("Refund", conversation="c")
    await pending(author, first["id"])
    ok(await author.api.post(f"/runs/{first['id']}/cancel"))
    await author.ended(first["id"])
    [result] = await recalled(author, model)
    assert "did not run" in result


@pytest.mark.parametrize("on_error", ["fail", "continue"])
async def test_a_memory_forgets_a_wait_that_timed_out(author, model, on_error):
    await author.publish(remembering(timeout=2, on_error=on_error))
    await author.ended((await author.start("Refund", conversation="c"))["id"])
    assert await recalled(author, model) == []


async def test_a_questions_answer_is_masked_in_a_placeholder_and_in_history(author, model):
    model.script = lambda seen: Say("Noted")
    nodes = masked_agent("chat_trigger", message="{last_output}")
    nodes["hide"]["next"] = "where"
    await author.publish(nodes | {"where": ask("Your address?", "helper")})
    for text in ("Hello", EMAIL, "Again", "The same"):
        await author.run(text, conversation="c")
    assert (model.requests[0].user, leaked(model)) == ("<EMAIL_1>", [])
    assert ("user", "<EMAIL_1>") in model.requests[1].history


async def say(user, messages, text, stream):
    messages.append({"role": "user", "content": text})
    async with client_of(user) as client:
        reply = await client.chat.completions.create(model="flow", messages=messages, stream=stream)
        if stream:
            answer = "".join([chunk.choices[0].delta.content or "" async for chunk in reply])
        else:
            answer = reply.choices[0].message.content
    messages.append({"role": "assistant", "content": answer})
    return answer


@pytest.mark.parametrize("stream", [False, True])
async def test_an_openai_client_is_asked_the_questions_and_answers_them(user, stream):
    await user.publish(INTERVIEW)
    messages = []
    answers = [await say(user, messages, text, stream) for text in ("A shirt", "M", "Red")]
    assert answers == ["Hello.\n\nWhich size?", "Which colour?", "M, Red"]
    assert len(await user.runs()) == 1


@pytest.mark.parametrize("stream", [False, True])
async def test_an_openai_client_is_told_that_a_call_awaits_approval(author, stream):
    await author.publish(refunds("chat_trigger"))
    answer = await say(author, [], "Refund me", stream)
    [asked] = ok(await author.api.get("/approvals?status=pending"))["items"]
    assert answer == f"'refund' (awaits approval: {asked['id']})"


async def test_the_terminal_holds_an_interview(user, tmp_path):
    await user.publish(INTERVIEW)
    sabar = Terminal(tmp_path, SABAR_URL=user.url, SABAR_API_KEY=user.key)
    result = await sabar("chat", "flow", stdin="A shirt\nM\nRed\n")
    assert result.out.splitlines() == ["Hello.", "Which size?", "Which colour?", "M, Red"]
