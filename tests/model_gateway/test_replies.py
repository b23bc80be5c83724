"""What every wire does with a model that answers."""

import asyncio
import gzip
from unittest.mock import ANY

import pytest
from pydantic import create_model

from sabar.contracts.transcript import AssistantMessage, ModelReply, TextPart
from sabar.runtime.connections import kinds
from sabar.runtime.security.secrets import Credentials
from tests.model_gateway.caller import WEATHER, answered, user
from tests.support.provider import (
    KEY,
    PROVIDER_OF,
    WIRES,
    Cached,
    Call,
    Raw,
    Refuse,
    Say,
    Think,
    Truncate,
    Wait,
    in_order,
)


async def test_text_comes_back_with_its_usage(provider, caller, wire):
    provider.script = in_order(Say("Na nga def? 👋"))
    reply = await caller.ask(instructions="Be brief")
    assert reply.message == AssistantMessage(parts=(TextPart(text="Na nga def? 👋"),))
    assert (reply.stop, reply.usage.output_tokens) == ("end", 4)
    assert reply.usage.input_tokens > 0
    assert caller.pieces == ["Na", " nga", " def?", " 👋"]
    [seen] = provider.requests
    assert (seen.wire, seen.model, seen.user) == (wire, "small-1", "Hello")
    assert seen.instructions == "Be brief"


async def test_cached_tokens_are_part_of_the_input(provider, caller, wire):
    provider.script = in_order(Say("Hi"), [Cached(7), Say("Hi")])
    cold, warm = (await caller.ask()).usage, (await caller.ask()).usage
    assert (cold.cached_tokens, warm.cached_tokens) == (0, 0 if wire == "ollama" else 7)
    assert cold.input_tokens == warm.input_tokens


async def test_text_is_passed_on_before_the_reply_ends(provider, caller):
    shown = asyncio.Event()
    provider.script = in_order([Say("One"), Wait(shown), Say(" two")])

    async def on_text(text):
        shown.set()

    assert (await caller.ask(on_text=on_text)).message.text == "One two"


async def test_settings_are_sent_only_when_set(provider, caller, wire):
    provider.script = lambda seen: Say("Hi")
    await caller.ask()
    await caller.ask(temperature=0, top_p=0.5, max_tokens=99, reasoning="low", context_window=2048)
    bare, full = (seen.body for seen in provider.requests)
    sampling = {"temperature": 0, "top_p": 0.5}
    assert {key: value for key, value in full.items() if bare.get(key) != value} == {
        "responses": sampling
        | {"max_output_tokens": 99, "reasoning": {"effort": "low"}}
        | {"include": ["reasoning.encrypted_content"]},
        "chat_completions": sampling | {"max_tokens": 99, "reasoning_effort": "low"},
        "anthropic": sampling | {"max_tokens": 99, "output_config": {"effort": "low"}},
        "gemini": {
            "generationConfig": {"temperature": 0, "topP": 0.5, "maxOutputTokens": 99}
            | {"thinkingConfig": {"thinkingLevel": "LOW"}}
        },
        "converse": {"inferenceConfig": {"temperature": 0, "topP": 0.5, "maxTokens": 99}}
        | {"outputConfig": {"effort": "low"}},
        "ollama": {"think": "low", "options": sampling | {"num_predict": 99, "num_ctx": 2048}},
    }[wire]
    always = {"model", "input", "messages", "contents", "stream"}
    assert {key: bare[key] for key in bare.keys() - always} == {
        "anthropic": {"max_tokens": 16384},
        "gemini": {},
        "converse": {},
        "responses": {"store": False, "prompt_cache_key": ANY},
        "chat_completions": {"stream_options": {"include_usage": True}},
        "ollama": {"options": {"num_ctx": 8192}},
    }[wire]


@pytest.mark.parametrize("streams", [True, False], ids=["stream", "plain"])
async def test_calls_and_their_results_make_a_loop(provider, caller, wire, streams):
    provider.streams = streams
    calls = [Call("weather", {"city": "Dakar"}), Call("weather", {"city": "Touba"})]
    provider.script = in_order([Think("Hm"), Say("Looking"), *calls], Say("Hot"))
    first = await caller.ask(tools=[WEATHER])
    assert first.message.text == caller.streamed == "Looking"
    assert first.usage.output_tokens == 12
    dakar, touba = first.message.tool_calls
    assert (dakar.name, dakar.arguments) == ("weather", '{"city": "Dakar"}')
    assert (touba.name, touba.arguments) == ("weather", '{"city": "Touba"}')
    assert dakar.id != touba.id

    second = await caller.ask(*answered(first, "31", "38"), tools=[WEATHER])
    assert second.message.text == "Hot"
    seen = provider.requests[1]
    assert (seen.tools, seen.tool_results) == (["weather"], ["31", "38"])
    if wire == "anthropic":
        assert seen.body["tool_choice"]["disable_parallel_tool_use"] is True
    elif wire in ("responses", "chat_completions"):
        assert seen.body["parallel_tool_calls"] is False


@pytest.mark.parametrize("thought", [[], [Think("Hm")]], ids=["parts", "native"])
@pytest.mark.parametrize("arguments", ['{"city": "Dak', "", "[1]", '{"n": NaN}'])
async def test_a_broken_call_is_kept_and_can_be_replayed(provider, caller, arguments, thought):
    provider.script = in_order([*thought, Call("météo du jour", arguments)], Say("Sorry"))
    first = await caller.ask(tools=[WEATHER])
    [call] = first.message.tool_calls
    assert (call.name, call.arguments) in {
        ("météo du jour", text) for text in (arguments, arguments or "{}")
    }
    assert (await caller.ask(*answered(first, "Bad call"))).message.text == "Sorry"


async def test_reasoning_is_replayed_but_never_shown(provider, caller):
    provider.script = in_order([Think("A private thought"), Call("weather")], Say("Hot"))
    first = await caller.ask(tools=[WEATHER])
    assert first.message.text == caller.streamed == ""
    await caller.ask(*answered(first, "31"), tools=[WEATHER])
    assert "A private thought" in str(provider.requests[1].body)


@pytest.mark.parametrize("other", WIRES)
async def test_reasoning_stays_with_its_own_provider(provider, caller, wire, other):
    provider.script = in_order([Think("A private thought"), Call("weather")], Say("Hot"))
    first = await caller.ask(tools=[WEATHER])
    name = "elsewhere" if other == wire else "main"
    caller.change(name=name, provider=PROVIDER_OF[other], base_url=provider.base_url(other))
    await caller.ask(*answered(first, "31"), user("And now?"))
    assert provider.requests[1].tool_results == ["31"]
    assert "A private thought" not in str(provider.requests[1].body)


async def test_a_leading_think_block_is_not_the_answer(provider, caller):
    pieces = ["\n<th", "ink>Hm, 4?</", "thi", "nk>\n", "\nFour, in <think> tags"]
    provider.script = in_order([Say(piece) for piece in pieces])
    assert (await caller.ask()).message.text == caller.streamed == "Four, in <think> tags"


async def test_a_refusal_s_words_are_its_text(provider, caller, wire):
    provider.script = in_order(Refuse("I cannot help"))
    reply = await caller.ask()
    assert reply.message.text == caller.streamed == "I cannot help"
    assert reply.stop == ("end" if wire == "ollama" else "refusal")


async def test_truncation_is_reported(provider, caller):
    provider.script = in_order(Truncate("Once upon a"))
    reply = await caller.ask()
    assert (reply.stop, reply.message.text) == ("length", "Once upon a")


async def test_a_reply_of_nothing_but_reasoning_can_be_replayed(provider, caller):
    provider.script = in_order([Think("Hm"), Truncate("")], Say("Hi"))
    first = await caller.ask()
    assert (first.stop, first.message.parts) == ("length", ())
    assert (await caller.ask(first.message, user("Well?"))).message.text == "Hi"


async def test_halves_of_characters_are_joined_or_replaced(provider, caller):
    call = Call("weather", '{"city": "\ud83d"}')
    provider.script = in_order([Think("\udc00"), Say("a\ud83d"), Say("\ude00b\ud83d"), call])
    reply = await caller.ask()
    assert reply.message.text == caller.streamed == "a😀b\ufffd"
    assert ModelReply.model_validate_json(reply.model_dump_json()) == reply


async def test_the_secret_is_in_no_reply(provider, caller):
    split = [Say(f"It is {KEY[:9]}"), Say(f"{KEY[9:]}, yes")]
    provider.script = in_order([Think(KEY), *split, Call("weather", {"city": KEY})])
    reply = await caller.ask()
    assert reply.message.text == caller.streamed == "It is [secret], yes"
    assert KEY not in reply.model_dump_json()


async def test_a_placeholder_secret_is_an_ordinary_word(provider, caller):
    provider.key = caller.secret = "ollama"
    provider.script = in_order(Say("Run ollama pull"))
    assert (await caller.ask()).message.text == caller.streamed == "Run ollama pull"


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize("secret", [KEY, None])
async def test_nothing_is_taken_from_the_environment(provider, caller, monkeypatch, secret):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: ambient\nAuthorization: Bearer ambient")
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GEMINI_API_KEY", "GOOGLE_API_KEY"):
        monkeypatch.setenv(name, "ambient")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: ambient")
    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
    addresses = ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL")
    for name in (*addresses, "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, f"{provider.url}/ambient")
    provider.key = caller.secret = secret
    provider.script = in_order(Say("Hi"))
    await caller.ask()
    headers = provider.requests[0].headers
    assert "ambient" not in str(list(headers.items()))
    keys = headers.getall("Authorization", []) + headers.getall("x-goog-api-key", [])
    assert [key.removeprefix("Bearer ") for key in keys] == ([KEY] if secret else [])


async def test_a_compressed_reply_is_read_and_its_cookie_is_not_kept(provider, caller, wire):
    body = {
        "responses": b'{"output": [{"type": "message", "content": [{"text": "Hi"}]}]}',
        "chat_completions": b'{"choices": [{"message": {"content": "Hi"}}]}',
        "anthropic": b'{"type": "message", "content": [{"type": "text", "text": "Hi"}], '
        b'"stop_reason": "end_turn"}',
        "gemini": b'{"candidates": [{"content": {"parts": [{"text": "Hi"}]}, '
        b'"finishReason": "STOP"}]}',
        "converse": b'{"output": {"message": {"content": [{"text": "Hi"}]}}, '
        b'"stopReason": "end_turn"}',
        "ollama": b'{"message": {"content": "Hi"}, "done": true}',
    }[wire]
    headers = {"Content-Encoding": "gzip", "Set-Cookie": "session=1; Path=/"}
    provider.script = lambda seen: Raw(gzip.compress(body), "application/json", headers=headers)
    for _ in range(2):
        assert (await caller.ask()).message.text == "Hi"
    assert "Cookie" not in provider.requests[1].headers


async def test_calls_share_a_socket(provider, caller):
    provider.script = lambda seen: Say("Hi")
    for _ in range(3):
        await caller.ask()
    assert len({seen.peer for seen in provider.requests}) == 1


async def test_cancelling_a_call_stops_the_provider(provider, caller):
    shown, hung_up = asyncio.Event(), asyncio.Event()

    class Never(asyncio.Event):
        async def wait(self):
            try:
                await super().wait()
            finally:
                hung_up.set()

    async def on_text(text):
        shown.set()

    provider.script = in_order([Say("One"), Wait(Never())], Say("Again"))
    call = asyncio.create_task(caller.ask(on_text=on_text))
    await shown.wait()
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    await hung_up.wait()
    assert (await caller.ask()).message.text == "Again"


@pytest.mark.parametrize("wire", ["responses", "anthropic", "gemini", "ollama"])
async def test_an_allowance_covers_the_default_address(provider, caller, wire, monkeypatch):
    name, address = PROVIDER_OF[wire], provider.base_url(wire)
    moved = create_model("Moved", __base__=kinds.installed_kinds()[name], base_url=(str, address))
    monkeypatch.setattr(kinds, "installed_kinds", lambda: {name: moved})
    caller.change(base_url=None)
    # Checked first, or a patch that missed would send the call to the real provider.
    assert Credentials(caller.connection).kind.base_url == address
    provider.script = in_order(Say("Hi"))
    assert (await caller.ask()).message.text == "Hi"
