"""Decide whether a tool call is allowed at all, and whether a person must approve it."""

from contextlib import suppress

from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.tools import ApprovalCondition
from sabar.engine.agent.toolbox import Tool
from sabar.engine.expressions.user_reads import reads_user
from sabar.engine.machine.state import Step
from sabar.engine.machine.transition import Transition


def check(transition: Transition, step: Step, tool: Tool, arguments: Json) -> None:
    """Raise if the arguments do not fit the tool, or the run has no right to it."""
    if mismatch := tool.schema.mismatch(arguments):
        raise SabarError("invalid_arguments", f"The arguments do not fit the tool: {mismatch}")
    rights, origin = tool.block.rights, transition.state.origin
    if rights is None:
        return
    actor = origin.actor if origin else None
    if (rights.role or rights.members) and not (actor and actor.fits(rights.role, rights.members)):
        raise SabarError("forbidden", "Whoever started this run has no right to this tool")
    if rights.when and _rests_on_a_claim(transition, step, rights.when):
        raise SabarError("forbidden", "This tool is only for people whose identity is verified")
    if rights.when and not transition.scene(step, arguments).holds(rights.when):
        raise SabarError("forbidden", f"This tool may be called only when {rights.when}")


def needs_approval(transition: Transition, step: Step, tool: Tool, arguments: Json) -> bool:
    """True if a person must approve the call, or its condition cannot be evaluated."""
    return _approval_rule_holds(transition, step, tool, arguments) is not False


def check_edit(transition: Transition, step: Step, tool: Tool, asked: Json, edited: Json) -> None:
    """Raise unless an approver's arguments pass every check that the model's had to."""
    check(transition, step, tool, edited)
    approval = tool.offer.approval
    if (
        isinstance(approval, ApprovalCondition)
        and _approval_rule_holds(transition, step, tool, asked) is not None
    ):
        transition.scene(step, edited).holds(approval.when)


def _approval_rule_holds(
    transition: Transition, step: Step, tool: Tool, arguments: Json
) -> bool | None:
    """Evaluate the tool's `approval`. None if its condition cannot be evaluated."""
    approval = tool.offer.approval
    if not isinstance(approval, ApprovalCondition):
        return approval == "always"
    if _rests_on_a_claim(transition, step, approval.when):
        return None
    with suppress(SabarError):
        return transition.scene(step, arguments).holds(approval.when)
    return None


def _rests_on_a_claim(transition: Transition, step: Step, condition: str) -> bool:
    """True if the condition reads a user whom nobody vouches for, such as an e-mail's sender."""
    origin = transition.state.origin
    if not (origin and origin.speaker) or origin.speaker.verified:
        return False
    return reads_user(transition.plan, step.node, condition, in_input=origin.speaker.in_input)
