import pytest

from sabar_model_gateway.providers.wires.ollama import WIRE
from tests.model_gateway.caller import answered
from tests.support.provider import Call, Say, in_order


@pytest.fixture
def wire():
    return "ollama"


@pytest.mark.parametrize(
    ("base", "root"),
    [
        ("http://host:11434", "http://host:11434"),
        ("http://host:11434/v1", "http://host:11434"),
        ("http://host/ollama/api", "http://host/ollama"),
        ("http://api", "http://api"),
    ],
)
def test_an_address_may_be_typed_with_its_api_s_prefix(base, root):
    assert WIRE.url(base, "small-1") == f"{root}/api/chat"


async def test_made_up_ids_differ_between_replies(provider, caller):
    provider.script = in_order(Call("weather"), Call("weather"))
    first, second = await caller.ask(), await caller.ask()
    assert first.message.tool_calls[0].id != second.message.tool_calls[0].id


async def test_arguments_go_back_as_an_object(provider, caller):
    arguments = {"city": "Thiès", "days": [1, 2]}
    provider.script = in_order(Call("weather", arguments), Say("Hot"))
    await caller.ask(*answered(await caller.ask(), "31"))
    [call] = provider.requests[1].body["messages"][1]["tool_calls"]
    assert call["function"] == {"name": "weather", "arguments": arguments}
