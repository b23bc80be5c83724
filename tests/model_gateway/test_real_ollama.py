"""The four wires that Ollama speaks, against a real one."""

import json

import pytest

from sabar.contracts.schemas import Schema
from sabar.contracts.transcript import AssistantMessage, ToolCallPart, ToolMessage, ToolSpec
from tests.model_gateway.caller import WEATHER, Caller, answered, user
from tests.model_gateway.test_output import OUTPUTS, some
from tests.model_gateway.test_schemas import SCHEMAS
from tests.support.ollama import small_ollama
from tests.support.provider import WIRES

pytestmark = pytest.mark.ollama

BRIEF = {"max_tokens": 16, "temperature": 0}


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    with small_ollama(tmp_path_factory.mktemp("ollama")) as started:
        yield started


# Ollama reloads the model when the context's size changes, so each wire's tests stay together.
@pytest.fixture(scope="module", params=[wire for wire in WIRES if wire != "gemini"])
def wire(request):
    return request.param


@pytest.fixture
def caller(egress, ollama, wire):
    url, model = ollama
    return Caller(egress, wire, f"{url}/v1", None, model)


async def test_text_streams_and_is_counted(caller):
    reply = await caller.ask(instructions="Be friendly.", **BRIEF)
    assert len(caller.pieces) > 1
    assert reply.message.text == caller.streamed
    assert 0 < reply.usage.output_tokens <= 16
    later = await caller.ask(*answered(reply), user("Again"), instructions="Be friendly.", **BRIEF)
    assert later.usage.input_tokens > reply.usage.input_tokens + reply.usage.output_tokens


@pytest.mark.parametrize("arguments", ['{"city": "Dakar"}', '{"city": "Dak'])
async def test_a_replayed_call_and_its_result_reach_the_model(caller, arguments):
    call = ToolCallPart(id="call_1", name="weather", arguments=arguments)

    async def input_tokens(result):
        history = (
            AssistantMessage(parts=(call,)),
            ToolMessage(call_id=call.id, name=call.name, text=result),
        )
        return (await caller.ask(*history, tools=[WEATHER], **BRIEF)).usage.input_tokens

    assert await input_tokens("Sunny, 31 degrees and a light wind") > await input_tokens("Sunny")


async def test_awkward_schemas_are_accepted(caller):
    tools = [ToolSpec(name=f"t{n}", description="", parameters=s) for n, s in enumerate(SCHEMAS)]
    assert (await caller.ask(tools=tools, **BRIEF)).usage.output_tokens > 0


CITY = some(
    ["city", "size"],
    city={"enum": ["Paris", "Dakar"]},
    size=some(["large"], large={"type": "boolean"}),
    coastal={"type": "boolean"},
)


# Ollama takes `output_config` in Anthropic's format, and ignores it.
obeying_wires = pytest.mark.parametrize(
    "wire", ["responses", "chat_completions", "ollama"], indirect=True
)


@obeying_wires
@pytest.mark.parametrize("schema", [CITY, {"enum": ["Paris", "Dakar"]}], ids=["object", "text"])
async def test_json_output_fits_the_author_s_schema(caller, schema):
    reply = await caller.ask(
        user("Name a city."),
        output=schema,
        tools=[WEATHER],
        answer_only=True,
        temperature=0,
        max_tokens=200,
    )
    assert Schema(schema).mismatch(json.loads(reply.message.text)) is None


async def test_awkward_output_schemas_are_accepted(caller):
    for schema in OUTPUTS:
        assert (await caller.ask(output=schema, max_tokens=1)).usage.input_tokens > 0


async def test_truncation_is_reported(caller):
    reply = await caller.ask(user("Tell me a long story about a drum."), **BRIEF)
    assert (reply.stop, reply.usage.output_tokens) == ("length", 16)


async def test_the_model_is_listed(caller, wire):
    [listed] = (model for model in await caller.models() if model.id == caller.model)
    assert listed.capabilities.images == ("unsupported" if wire == "ollama" else "unverified")


async def test_an_unknown_model_is_named(caller):
    caller.model = "no-such-model"
    failure = await caller.failure()
    assert failure.code == "model_not_found"
    assert "no-such-model" in failure.message


@obeying_wires
async def test_reasoning_is_rejected_in_the_server_s_words(caller):
    failure = await caller.failure(reasoning="low", **BRIEF)
    assert failure.code == "provider_rejected"
    assert "does not support thinking" in failure.message
