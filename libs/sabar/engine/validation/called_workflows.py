"""Check that the workflows which a workflow calls can take its calls.

Every finding is a warning, so that workflows which call each other can be published in any order.
"""

from collections.abc import Mapping
from difflib import get_close_matches

from sabar.blocks.base import TriggerBlock
from sabar.blocks.scoring import TableTrigger
from sabar.blocks.tools import ChildTool
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.engine.definition.dependencies import ARGUMENTS, ChildCall, child_calls, trigger_for
from sabar.engine.definition.plan import Plan
from sabar.engine.expressions.placeholders import has_placeholder, texts
from sabar.engine.validation.report import Report


def check_targets(report: Report, plan: Plan, workflows: Mapping[str, Plan | str]) -> None:
    """Warn of this workflow's calls that their targets could not take.

    `workflows` gives each name its published plan, or the reason why it cannot be run.
    """
    for call in child_calls(plan):
        name = call.child.workflow
        target = plan if name == plan.workflow.name else workflows.get(name)
        if target is None:
            close = get_close_matches(name, workflows, n=1)
            hint = f"; did you mean '{close[0]}'?" if close else ", so each call will fail"
            report.warn((*call.path, "workflow"), f"there is no workflow '{name}'{hint}")
        elif isinstance(target, str):
            report.warn((*call.path, "workflow"), f"'{name}' {target}, so each call will fail")
        elif mistake := _mistake(call, target):
            report.warn((*call.path, "workflow"), mistake)


def check_callers(report: Report, plan: Plan, callers: Mapping[str, Plan]) -> None:
    """Warn of the calls of other published workflows that this one could not take."""
    for name, caller in callers.items():
        for call in child_calls(caller):
            if call.child.workflow == plan.workflow.name and (mistake := _mistake(call, plan)):
                message = f"the workflow '{name}' calls this one at its node '{call.path[1]}'"
                report.warn(("nodes",), f"{message}, which does not fit: {mistake}")


def _mistake(call: ChildCall, target: Plan) -> str | None:
    try:
        trigger = target.triggers[trigger_for(target, call.child)]
    except SabarError as error:
        return error.failure.message
    if isinstance(trigger, TableTrigger) and call.child.trigger is None:
        return f"'{call.child.workflow}' has only an `evaluation_trigger`, which simulates writes"
    misfit = _input_misfit(call, trigger)
    return misfit and f"'{call.child.workflow}' would refuse the input. {misfit}"


def _input_misfit(call: ChildCall, trigger: TriggerBlock) -> str | None:
    """Say why a trigger would refuse a call's input, whatever its placeholders turn out to be."""
    given, schema = call.child.input, trigger.input_shape() or {}
    if given == ARGUMENTS:
        offer = call.block.offer() if isinstance(call.block, ChildTool) else None
        # With no parameters of its own, a tool offers those that the trigger takes.
        if offer is None:
            return None
        parameters = offer.parameters
        # These may declare an argument elsewhere than in `properties`.
        if parameters.keys() & {"$ref", "allOf", "anyOf", "oneOf", "patternProperties"}:
            return None
        return _object_misfit(schema, parameters["properties"])
    if not any(has_placeholder(text) for _, text in texts(given, ())):
        try:
            trigger.check_input(given)
        except SabarError as error:
            return error.failure.message
    return _object_misfit(schema, given) if isinstance(given, dict) else None


def _object_misfit(schema: dict[str, Json], fields: Mapping[str, Json]) -> str | None:
    wanted = schema.get("type", "object")
    types = wanted if isinstance(wanted, list) else [wanted]
    if "object" not in types:
        return f"It takes a value of type {' or '.join(types)}, and is given an object"
    if missing := [name for name in schema.get("required", ()) if name not in fields]:
        return f"It requires {', '.join(map(repr, missing))}"
    closed = schema.get("additionalProperties") is False and "patternProperties" not in schema
    if closed and (extra := [name for name in fields if name not in schema.get("properties", {})]):
        return f"It does not take {', '.join(map(repr, extra))}"
    return None
