from typing import Literal

import jsonschema_rs
import pytest

from sabar.blocks.base import StepBlock
from sabar.blocks.block_types import describe
from sabar.blocks.catalog import installed_blocks
from tests.support.user import ok, refusal


@pytest.fixture
async def blocks(user):
    return {each["type"]: each for each in ok(await user.api.get("/blocks"))["items"]}


def hints(block, keyword):
    properties = block["schema"]["properties"]
    return {name: each[keyword] for name, each in properties.items() if keyword in each}


async def test_every_block_is_described_with_a_schema_that_stands_alone(user, blocks):
    assert list(blocks) == list(installed_blocks())
    for block in blocks.values():
        assert block["description"], block["type"]
        validator = jsonschema_rs.validator_for(block["schema"], offline=True)
        assert not validator.is_valid({"no_such_setting": 1})
    assert ok(await user.api.get("/blocks/http")) == blocks["http"]
    assert refusal(await user.api.get("/blocks/nope")) == (404, "not_found")
    assert refusal(await user.anonymous.get("/api/v1/blocks")) == (401, "unauthenticated")


async def test_a_palette_can_tell_kinds_ports_and_inputs(blocks):
    shapes = {name: (b["kind"], b["is_resource"], b["ports"]) for name, b in blocks.items()}
    expected = {
        "webhook": ("trigger", False, ["out"]),
        "agent": ("agent", False, ["out"]),
        "http": ("action", False, ["out"]),
        "if": ("flow", False, ["then", "else"]),
        "switch": ("flow", False, ["default"]),
        "classify": ("agent", False, []),
        "chat_model": ("model", True, []),
        "tool": ("tool", True, []),
    }
    assert {name: shapes[name] for name in expected} == expected
    assert hints(blocks["switch"], "x-ports") == {"cases": "port"}
    assert hints(blocks["classify"], "x-ports") == {"categories": True}
    assert blocks["agent"]["inputs"]["model"] == {"kind": "model", "least": 1, "most": 1}
    assert blocks["agent"]["inputs"]["tools"] == {"kind": "tool", "least": 0, "most": None}


async def test_a_form_can_tell_how_to_edit_each_setting(blocks):
    agent = blocks["agent"]
    assert agent["schema"]["properties"]["instructions"]["description"] == "The system prompt."
    assert hints(agent, "x-editor") == {"instructions": "text", "message": "text"}
    assert list(hints(agent, "x-placeholders")) == ["instructions", "message"]
    assert hints(blocks["http"], "x-providers") == {"connection": ["http"]}
    assert hints(blocks["code"], "x-editor") == {"code": "python"}
    assert hints(blocks["if"], "x-editor") == {"condition": "cel"}
    assert hints(blocks["tool"], "x-editor")["block"] == "action"
    fallback = blocks["chat_model"]["schema"]["$defs"]["Model"]["properties"]
    assert "ollama" in fallback["connection"]["x-providers"]


def test_ports_that_follow_a_choice_are_listed_for_each_value():
    class Gate(StepBlock):
        mode: Literal["check", "mask"]

        def ports(self):
            return ("pass", "fail") if self.mode == "check" else ("out",)

    gate = describe("gate", Gate)
    assert gate.ports == ("pass", "fail")
    assert [(e.setting, e.value, e.ports) for e in gate.ports_when] == [("mode", "mask", ("out",))]
