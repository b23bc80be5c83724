"""A body that is joined from kept parts has the bytes of one that is written afresh."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic_core import to_json

from sabar.contracts.transcript import (
    AssistantMessage,
    ImagePart,
    ModelChoice,
    ModelRequest,
    TextPart,
    ToolCallPart,
    ToolMessage,
    ToolSpec,
    UserMessage,
)
from sabar_model_gateway.providers import bodies, history, replay
from sabar_model_gateway.providers.rules import Amendments
from sabar_model_gateway.providers.structured_output import AnswerFormat
from sabar_model_gateway.providers.wires import (
    anthropic,
    chat_completions,
    converse,
    gemini,
    ollama,
    responses,
    vertex,
)
from tests.model_gateway.caller import WEATHER, user

WIRES = {each.NAME: each.WIRE for each in (anthropic, chat_completions, converse, gemini)}
WIRES |= {"ollama": ollama.WIRE, "responses": responses.WIRE, "vertex": vertex.wire_for("claude")}
CHOICE = ModelChoice(connection="main", model="small-1")
TOOLS = (WEATHER, ToolSpec(name="list", description="", parameters={"type": "array"}))

texts = st.sampled_from(["", " ", "Hi", 'é "\\\n\x00😀'])
ids = st.sampled_from(["a", "b", "f.x:0"])
images = st.lists(st.just(ImagePart(media_type="image/png", data="AAAA")), max_size=1)
calls = st.builds(
    ToolCallPart,
    id=ids,
    name=st.sampled_from(["weather", "2 gone"]),
    arguments=st.sampled_from(['{"city": "Sète"}', "{", ""]),
)
results = st.builds(
    ToolMessage,
    call_id=ids,
    name=st.just("weather"),
    text=texts,
    is_error=st.booleans(),
    images=images,
)
messages = st.one_of(
    st.builds(lambda text, more: UserMessage(parts=(TextPart(text=text), *more)), texts, images),
    st.builds(
        lambda text, made: AssistantMessage(parts=(TextPart(text=text), *made)),
        texts,
        st.lists(calls, max_size=2, unique_by=lambda call: call.id),
    ),
    results,
    results,
)
moves = st.fixed_dictionaries(
    {
        "new": st.lists(messages, max_size=4),
        "reasons": st.booleans(),
        "instructions": st.sampled_from(["Be brief", "Be brief", "Be é", ""]),
        "tools": st.sampled_from([TOOLS, TOOLS, TOOLS[:1], ()]),
        "model": st.sampled_from(["small-1", "small-1", "large-1"]),
        "rules": st.sets(st.integers(0, 7), max_size=2),
    }
)


def body_of(request, wire, rules=()):
    body = wire.body(history.prepare(request, wire), AnswerFormat())
    obeyed = tuple(rule for number, rule in enumerate(wire.rules) if number in rules)
    return Amendments(body, (), obeyed).body


def reasoned_reply(request, wire):
    """A reply that carries what this wire's provider wants back."""
    body, content = body_of(request, wire), None
    if wire.name in ("anthropic", "converse"):
        prefix = replay.Prefix(body, "tools" if wire.name == "anthropic" else "toolConfig")
        content = {"after": prefix.digest(), "blocks": [{"text": "Signed"}]}
    elif wire.name in ("responses", "gemini"):
        content = [{"text": "Signed"}]
    native = replay.as_native(content or {"reasoning": "So"}, wire.name, request)
    return AssistantMessage(parts=(TextPart(text="Said"),), native=native)


def conversation(wire, moves):
    """Yield each call's request and rules. The requests share their earlier messages."""
    said = ()
    for move in moves:
        said += tuple(move["new"])
        request = ModelRequest(
            choice=CHOICE.model_copy(update={"model": move["model"]}),
            instructions=move["instructions"],
            messages=said,
            tools=move["tools"],
        )
        yield request, move["rules"]
        if move["reasons"]:
            said += (reasoned_reply(request, wire),)


@pytest.mark.parametrize("name", WIRES)
@given(st.lists(moves, min_size=2, max_size=6))
def test_kept_parts_give_the_bytes_of_a_fresh_body(name, moves):
    wire = WIRES[name]
    for request, rules in conversation(wire, moves):
        fresh = ModelRequest.model_validate_json(request.model_dump_json())
        sent = bodies.encode_body(body_of(request, wire, rules))
        assert sent == to_json(body_of(fresh, wire, rules))


@pytest.mark.parametrize("name", WIRES)
def test_a_call_encodes_only_its_new_messages(name, monkeypatch):
    wire, sizes = WIRES[name], []
    tools = tuple(
        WEATHER.model_copy(update={"name": f"t{n}", "description": "d" * 500}) for n in range(20)
    )
    request = ModelRequest(
        choice=CHOICE, instructions="i" * 6000, messages=(user("Hi"),), tools=tools
    )

    def counting(value, **options):
        sizes.append(len(content := to_json(value, **options)))
        return content

    monkeypatch.setattr(bodies, "to_json", counting)
    for _ in range(10):
        # Some servers give every call the same id, which each request has to replace.
        asked = AssistantMessage(parts=(ToolCallPart(id="0", name="t1", arguments="{}"),))
        result = ToolMessage(call_id="0", name="t1", text="r" * 2000)
        request = request.model_copy(update={"messages": (*request.messages, asked, result)})
        sizes.clear()
        sent = bodies.encode_body(body_of(request, wire))
    assert len(sent) > 36_000
    assert 2000 < sum(sizes) < 3000
