"""Chat workflows through the unmodified `openai` client."""

import asyncio
from base64 import b64encode

import openai
import pytest

from tests.support.chats import Gate, agent, chat, chat_with_tool, triage
from tests.support.flows import one_step
from tests.support.provider import Call, Drop, Fail, Say, Wait, in_order
from tests.support.user import User, ok
from tests.support.waiting import until

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
PNG_URL = f"data:image/png;base64,{b64encode(PNG).decode()}"
HELLO = [{"role": "user", "content": "Hello"}]


def client_of(user, key=None):
    direct = openai.DefaultAsyncHttpxClient(trust_env=False)
    return openai.AsyncOpenAI(
        base_url=f"{user.url}/v1", api_key=key or user.key, http_client=direct
    )


@pytest.fixture
async def client(author):
    async with client_of(author) as opened:
        yield opened


def ask(client, messages=HELLO, **options):
    return client.chat.completions.create(**{"model": "flow", "messages": messages, **options})


def looking_at(*parts):
    return [{"role": "user", "content": list(parts)}]


def image(url):
    return {"type": "image_url", "image_url": {"url": url}}


async def pieces(client, gates=None, messages=HELLO, into=None):
    """Opens each gate once the text so far is its key, which shows that the text came live."""
    heard = [] if into is None else into
    async for chunk in await ask(client, messages, stream=True):
        if text := chunk.choices[0].delta.content:
            heard.append(text)
            if gate := (gates or {}).get("".join(heard)):
                gate.set()
    return heard


async def test_the_client_holds_a_streamed_conversation(author, model, client):
    await author.publish(chat(instructions="Be kind."))
    messages = [{"role": "system", "content": "Be brief."}]
    for question, answer in (("I am Awa", "Hello Awa"), ("Who am I?", "Awa 🥁\u2028of course")):
        gate = Gate()
        model.script = in_order([Say("Well, "), Wait(gate), Say(answer)])
        messages.append({"role": "user", "content": question})
        said = "".join(await pieces(client, {"Well, ": gate}, messages))
        assert said == f"Well, {answer}"
        messages.append({"role": "assistant", "content": said})
    assert model.requests[-1].instructions == "Be kind."
    assert model.requests[-1].history == [
        ("user", "Be brief."),
        ("user", "I am Awa"),
        ("assistant", "Well, Hello Awa"),
        ("user", "Who am I?"),
    ]
    assert ok(await author.api.get("/workflows/flow/conversations"))["items"] == []


async def test_both_forms_give_the_answer_and_the_runs_usage(author, model, client):
    model.script = lambda _: Say("Hi there")
    await author.publish(chat())
    tools = [{"type": "function", "function": {"name": "mine"}}]
    whole = await ask(client, temperature=2, n=1, tools=tools, extra_body={"chat_id": 1})
    usage = (await author.get(whole.id.removeprefix("chatcmpl-")))["usage"]
    options = {"model": "flow", "messages": HELLO, "stream_options": {"include_usage": True}}
    async with client.chat.completions.stream(**options) as stream:
        streamed = await stream.get_final_completion()
    for completion in (whole, streamed):
        [choice] = completion.choices
        assert (choice.message.content, choice.finish_reason) == ("Hi there", "stop")
        assert completion.usage.total_tokens == usage["input_tokens"] + usage["output_tokens"] > 0
    assert model.requests[0].tools == []


async def test_models_are_the_organisations_published_chat_workflows(deployment, author, client):
    await author.publish(chat())
    await author.publish(one_step(type="set_state", values={}), "plain")
    await author.save(chat(), "draft")
    assert [each.id async for each in client.models.list()] == ["flow"]
    assert (await client.models.retrieve("flow")).owned_by == author.org
    async with User(author.url, deployment.admin_key) as other, client_of(other) as theirs:
        assert (await theirs.models.list()).data == []
        for asker, name in ((client, "plain"), (client, "draft"), (theirs, "flow")):
            for request in (ask(asker, model=name), asker.models.retrieve(name)):
                with pytest.raises(openai.NotFoundError) as refused:
                    await request
                assert refused.value.code == "model_not_found"
    async with client_of(author, "wrong") as stranger:
        for request in (stranger.models.list(), ask(stranger)):
            with pytest.raises(openai.AuthenticationError) as refused:
                await request
            assert refused.value.code == "unauthenticated"


async def test_images_of_this_message_and_earlier_ones_reach_the_model(author, model, client):
    model.script = lambda _: Say("The same.")
    await author.publish(chat(allow_images=True))
    messages = [
        *looking_at(image(PNG_URL)),
        {"role": "assistant", "content": [{"type": "text", "text": "A drum."}]},
        *looking_at({"type": "text", "text": "And this?"}, image(PNG_URL)),
        {"role": "developer", "content": "Be brief."},
    ]
    await ask(client, messages)
    assert (model.requests[0].user, model.requests[0].images) == (
        "And this?",
        [("image/png", PNG)] * 2,
    )


async def test_what_a_workflow_cannot_do_is_refused_before_any_run(author, client, shop):
    await author.publish(chat(allow_images=True))
    forced = {"type": "function", "function": {"name": "mine"}}
    for options, words in (
        ({"n": 2}, "`n` must be 1"),
        ({"tool_choice": "required"}, "its own tools"),
        ({"tool_choice": forced}, "its own tools"),
        ({"messages": looking_at(image(f"{shop.url}/a.png"))}, "data URL"),
        ({"messages": looking_at(image("data:image/png;base64,é"))}, "base64"),
        ({"messages": looking_at({"type": "input_audio"})}, "input_audio"),
        ({"messages": [*HELLO, {"role": "assistant", "content": "Hi"}]}, "a user message"),
        ({"messages": [{"role": "user", "content": "a" * 400_001}, *HELLO]}, "MAX_HISTORY"),
        ({"messages": []}, "messages"),
    ):
        with pytest.raises(openai.BadRequestError) as refused:
            await ask(client, **options)
        assert words in refused.value.body["message"]
    assert (await author.runs(), shop.received) == ([], [])


async def test_only_the_chosen_agent_is_streamed_after_a_classify(author, model, client):
    gate = Gate()
    model.script = in_order(
        Say('{"classification": "sales"}'), [Say("Buy "), Wait(gate), Say("it")]
    )
    await author.publish(triage())
    assert "".join(await pieces(client, {"Buy ": gate})) == "Buy it"


async def test_an_answer_that_a_later_node_makes_comes_whole(author, model, client):
    model.script = lambda _: Say("Some inner words")
    wrap = {"type": "set_state", "values": {"said": "{last_output}"}}
    await author.publish(chat(next="again") | {"again": agent(next="wrap"), "wrap": wrap})
    assert await pieces(client) == ['{"said":"Some inner words"}']


async def test_words_before_a_tool_call_are_a_paragraph_of_their_own(author, model, client):
    gate = Gate()
    model.script = in_order(
        [Say("Let me "), Wait(gate), Say("look."), Call("lookup", {"id": "A-1"})], Say("Shipped.")
    )
    await author.publish(chat_with_tool())
    assert "".join(await pieces(client, {"Let me ": gate})) == "Let me look.\n\nShipped."


async def test_a_retried_call_that_begins_the_same_goes_on_without_doubling(author, model, client):
    cut, end = Gate(), Gate()
    model.script = in_order(
        [Say("One two "), Wait(cut), Drop("")], [Say("One two three "), Wait(end), Say("four")]
    )
    await author.publish(chat())
    heard = await pieces(client, {"One two ": cut, "One two three ": end})
    assert "".join(heard) == "One two three four"


@pytest.mark.parametrize("then", ["differs", "is shorter"])
async def test_a_retried_call_that_takes_text_back_ends_in_an_error(author, model, client, then):
    cut, heard = Gate(), []
    again = [Say("Something else "), Wait(Gate()), Say("!")] if then == "differs" else Say("One")
    model.script = in_order([Say("One two "), Wait(cut), Drop("")], again)
    await author.publish(chat())
    with pytest.raises(openai.APIError) as failed:
        await pieces(client, {"One two ": cut}, into=heard)
    assert (failed.value.code, "".join(heard)) == ("answer_restarted", "One two ")
    [run] = await author.runs()
    await author.ended(run["id"])


@pytest.mark.parametrize("stream", [False, True])
async def test_a_client_that_leaves_cancels_its_run(author, model, client, stream):
    gate = Gate()
    model.script = in_order([Say("A long "), Wait(gate), Say("story")])
    await author.publish(chat())
    asking = asyncio.create_task(pieces(client) if stream else ask(client))
    await until(lambda: gate.reached)
    asking.cancel()
    [run] = await author.runs()
    assert (await author.ended(run["id"]))["status"] == "cancelled"
    await until(lambda: gate.hung_up)


async def test_a_failed_run_is_an_error_that_the_client_does_not_repeat(author, model, client):
    model.script = lambda _: Fail(400, message="Not today")
    await author.publish(chat())
    with pytest.raises(openai.InternalServerError, match="Not today"):
        await ask(client)
    with pytest.raises(openai.APIError, match="Not today"):
        await pieces(client)
    assert len(await author.runs()) == 2


async def test_a_retry_after_a_timeout_does_not_write_again(author, model, client, shop):
    model.script = lambda seen: (
        asyncio.Future() if seen.tool_results else Call("lookup", {"id": "A-1"})
    )
    await author.publish(chat_with_tool(effect="write", approval="never"))
    with pytest.raises(openai.BadRequestError) as refused:
        await ask(client, timeout=1)
    assert (refused.value.code, len(await until(author.runs))) == ("unsafe_retry", 1)


async def test_requests_with_one_idempotency_key_share_a_run(author, model, client):
    model.script = in_order(Say("Once"))
    await author.publish(chat())
    key = {"extra_headers": {"Idempotency-Key": "k1"}}
    answers = [*await asyncio.gather(ask(client, **key), ask(client, **key))]
    answers.append(await ask(client, **key))
    assert len({each.id for each in answers}) == 1
    assert {each.choices[0].message.content for each in answers} == {"Once"}
