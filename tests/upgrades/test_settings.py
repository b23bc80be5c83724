"""A stored workflow keeps its meaning as blocks come and change."""

import json
from importlib.metadata import EntryPoint
from pathlib import Path
from types import SimpleNamespace

import pytest
from pydantic import AliasChoices, Field
from pydantic_core import to_jsonable_python

from sabar.blocks.base import InlineBlock, Outcome
from sabar.blocks.catalog import installed_blocks
from sabar.blocks.renames import former_names
from sabar.contracts.failures import SabarError, TooNew
from sabar.contracts.workflow import Node
from sabar.engine.definition.plan import Plan
from tests.support.flows import one_step
from tests.support.user import workflow

# Each released block's settings and their defaults. A release adds to it, and changes nothing.
RELEASED = json.loads(Path(__file__).with_name("released_settings.json").read_text())


class Label(InlineBlock):
    text: str = Field(validation_alias=AliasChoices("text", "caption"))
    tags: tuple[str, ...] = ()

    def evaluate(self, scene):
        return Outcome()


def loaded(**step):
    return Plan.load(workflow(one_step(**step)), {**installed_blocks(), "label": Label})


def install(monkeypatch, *points):
    made = [
        EntryPoint(name, value, "sabar.blocks")._for(SimpleNamespace(name=package))
        for package, name, value in points
    ]
    monkeypatch.setattr("sabar.blocks.entry_points.entry_points", lambda group: made)
    return installed_blocks.__wrapped__()


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_block_keeps_its_settings_and_defaults_and_requires_no_more(name):
    block = installed_blocks()[name]
    now = {
        info.alias or key: "required"
        if info.is_required()
        else to_jsonable_python(info.get_default(call_default_factory=True))
        for key, info in block.model_fields.items()
    }
    for setting, default in RELEASED[name].items():
        current = now.pop(former_names(block).get(setting, setting))
        assert default in (current, "required"), setting
    assert "required" not in now.values()


def test_nodes_gain_no_key_which_would_capture_a_blocks_setting():
    keys = {"type", "next", "uses", "label", "position", "retry", "timeout", "on_error"}
    assert Node.model_fields.keys() == keys


def test_a_renamed_setting_is_found_under_its_new_name():
    step = loaded(type="label", caption="{input}", timeout=5).nodes["step"]
    assert (step.node.settings, step.node.timeout) == ({"text": "{input}"}, 5)


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ({"type": "label", "text": "a", "colour": "red"}, "colour"),
        ({"type": "label", "text": "a", "on_error": "park"}, "on_error"),
        ({"type": "sticker"}, "'sticker'"),
    ],
)
def test_a_stored_workflow_with_anything_unknown_is_too_new_and_never_half_run(step, cause):
    with pytest.raises(TooNew, match=cause):
        loaded(**step)


def test_a_plug_in_wins_over_a_later_built_in_and_may_have_tags(monkeypatch, caplog):
    mine, built_in = f"{__name__}:Label", "sabar.blocks.http:Http"
    assert install(monkeypatch, ("acme", "sms", mine), ("sabar", "sms", built_in))["sms"] is Label
    assert "acme hides the built-in 'sms'" in caplog.text
    assert loaded(type="label", text="a", tags=["b"]).nodes["step"].block.tags == ("b",)
    for twins in (("sabar", "acme"), ("sabar", "acme", "other")):
        name = "http" if len(twins) == 2 else "sms"
        with pytest.raises(SabarError, match="has that type too"):
            install(monkeypatch, *((package, name, mine) for package in twins))
