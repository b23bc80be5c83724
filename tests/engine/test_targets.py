"""Whether a workflow can take the calls that another makes to it."""

import json

import pytest

from sabar.blocks.catalog import installed_blocks
from sabar.contracts.limits import Limits
from sabar.engine.definition import source
from sabar.engine.definition.dependencies import dependencies_of
from sabar.engine.validation import validate
from sabar.engine.validation.called_workflows import check_callers, check_targets
from tests.support.approvals import REFUND
from tests.support.flows import agent_with, one_step
from tests.support.user import workflow

MANUAL, CHAT = {"type": "manual"}, {"type": "chat_trigger"}
ORDER = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
TAKES_ORDER = {"start": MANUAL | {"input_schema": ORDER}}
TEXT = {"properties": {"text": {"type": "string"}}}


def checked(nodes, name):
    text = json.dumps(workflow(nodes, name))
    report = validate(source.read(text, Limits()), installed_blocks(), Limits())
    assert report.errors == []
    report.warnings.clear()
    return report


def tool(**settings):
    return agent_with(
        ask={"type": "workflow_tool", "workflow": "child", "description": "Ask."} | settings
    )


def message():
    return one_step(type="message_agent", workflow="child")


@pytest.mark.parametrize(
    ("caller", "triggers", "expected"),
    [
        (message(), {"start": CHAT}, None),
        (message(), {"start": MANUAL}, "needs exactly one `chat_trigger`"),
        (message(), {"a": CHAT, "b": CHAT}, "needs exactly one `chat_trigger`"),
        (tool(), {"a": MANUAL, "b": CHAT}, None),
        (tool(), {"a": MANUAL, "b": MANUAL}, "Name the `trigger`"),
        (tool(trigger="b"), {"a": MANUAL, "b": MANUAL}, None),
        (tool(trigger="gone"), {"start": MANUAL}, "has no trigger 'gone'. It has: start"),
        (tool(), {"start": {"type": "evaluation_trigger", "table": "t"}}, "simulates writes"),
        (tool(), TAKES_ORDER, None),
        (tool(parameters=ORDER), TAKES_ORDER, None),
        (tool(parameters=TEXT), TAKES_ORDER, "It requires 'id'"),
        (tool(parameters={"allOf": [ORDER]}), TAKES_ORDER, None),
        (tool(parameters=TEXT, input={"id": "{args.text}"}), TAKES_ORDER, None),
        (tool(parameters=TEXT, input="{args.text}"), TAKES_ORDER, None),
        (tool(parameters=TEXT, input={"order": "{args.text}"}), TAKES_ORDER, "It requires 'id'"),
        (tool(input={"id": 7}), TAKES_ORDER, "does not fit input_schema"),
        (
            tool(parameters=TEXT),
            {"start": MANUAL | {"input_schema": {"type": "string"}}},
            "takes a value of type string",
        ),
        (
            tool(parameters=TEXT),
            {"start": MANUAL | {"input_schema": {"additionalProperties": False}}},
            "It does not take 'text'",
        ),
    ],
)
def test_both_sides_are_warned_of_a_call_that_does_not_fit(caller, triggers, expected):
    parent, child = checked(caller, "parent"), checked(triggers, "child")
    check_targets(parent, parent.plan, {"child": child.plan})
    check_callers(child, child.plan, {"parent": parent.plan})
    for report in (parent, child):
        assert [expected in each.message for each in report.warnings] == [True] * bool(expected)


def test_a_workflow_that_calls_itself_is_checked_against_its_draft():
    for trigger, count in ((CHAT, 0), (MANUAL, 1)):
        report = checked(message() | {"start": trigger | {"next": "step"}}, "child")
        check_targets(report, report.plan, {})
        assert len(report.warnings) == count


def test_dependencies_are_found_inside_tools_fallbacks_and_notices():
    nodes = agent_with(
        refund=REFUND | {"notify": [{"connection": "mail", "to": "a@example.com"}]},
        ask=tool()["ask"],
    )
    nodes["llm"] |= {"fallbacks": [{"connection": "backup", "model": "small-2"}]}
    nodes["cases"] = {"type": "evaluation_trigger", "table": "cases", "next": "helper"}
    assert dependencies_of(checked(nodes, "flow").plan) == {
        "connections": ["backup", "mail", "openai", "shop"],
        "workflows": ["child"],
        "tables": ["cases"],
    }
