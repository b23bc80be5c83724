"""Decide how each step that had not ended goes on, under another version of its workflow."""

from sabar.contracts.guardrails import Rule
from sabar.contracts.replacements import CarriedStep, Skipped
from sabar.contracts.transcript import ToolMessage
from sabar.engine.definition.plan import Plan
from sabar.engine.guardrails.passages import protection_at
from sabar.engine.machine.calls import ChildRunCall
from sabar.engine.machine.state import HistoryWait, Pass, RunState, Step
from sabar.engine.replacements.changes import has_changed, may_write, tools_of
from sabar.engine.replacements.fit import unfit
from sabar.engine.replacements.outcomes import check_resend, unknown
from sabar.engine.replacements.survey import SentAction, Survey


def carried(survey: Survey, step: Step, old: Plan, new: Plan) -> CarriedStep:
    """Raises `Skipped` if the step cannot go on safely."""
    state, agent, sent = survey.state, step.agent, survey.sent_by(step)
    called = _called_node(step, old)
    # A channel's own calls do not depend on the trigger's settings.
    changed = called not in old.triggers and has_changed(old, new, called)
    changed |= called != step.node and called not in tools_of(new, step.node)
    kept = _kept_messages(agent) if agent else None
    restarts = (
        old.nodes[step.node].node.type != new.nodes[step.node].node.type
        or isinstance(step.work, HistoryWait)
        or bool(agent and kept == 1 and not agent.tool_calls)
    )
    if agent and not restarts:
        _check_pass(state, step, agent, old, new)
    approval = step.tries.approval
    if changed and approval and approval.edited:
        raise Skipped(
            "approval_outdated",
            f"A person edited and approved a call of '{called}', which has changed since",
        )
    listed = _lists_that_hold(step, old, new)
    if sent:
        check_resend(sent, changed=changed)
        _check_same_id(sent, step, new, listed, changed=changed)
    return CarriedStep(
        step=step.id,
        restarts=restarts,
        messages=None if restarts else kept,
        listed=listed,
        new_call=bool(sent and changed and not sent.doubts),
        changed=changed,
    )


def _called_node(step: Step, plan: Plan) -> str:
    """Name the tool that an agent is about to call, or else the step's own node."""
    if not (step.agent and step.agent.open_calls):
        return step.node
    tool = plan.toolbox(step.node).tools(step.listed).get(step.agent.open_calls[0].name)
    return tool.bound.id if tool else step.node


def _kept_messages(agent: Pass) -> int:
    """Answers that did not fit the old schema go, with the requests to repair them."""
    start = agent.repairing_from
    if start is None or agent.open_calls:
        return len(agent.transcript)
    has_results = any(isinstance(each, ToolMessage) for each in agent.transcript[start:])
    return len(agent.transcript) if has_results else start


def _lists_that_hold(step: Step, old: Plan, new: Plan) -> tuple[str, ...]:
    linked = (step.node, *tools_of(new, step.node))
    return tuple(id_ for id_ in step.listed if id_ in linked and not has_changed(old, new, id_))


def _check_same_id(
    sent: SentAction, step: Step, new: Plan, listed: tuple[str, ...], *, changed: bool
) -> None:
    """Listing tools or unmasking takes a call's id, and with it the idempotency key or child."""
    is_child = isinstance(sent.call, ChildRunCall) and not changed
    if not (sent.doubts or is_child):
        return
    lists = not set(new.toolbox(step.node).to_list).issubset(listed)
    unmasks = changed and step.agent and step.agent.masks
    if lists or unmasks:
        raise unknown(sent.call.name)


def _check_pass(state: RunState, step: Step, agent: Pass, old: Plan, new: Plan) -> None:
    if _screening(state, old, step.node) != _screening(state, new, step.node):
        raise unfit(f"the masks or guards of '{step.node}' changed in the middle of its work")
    before, now = tools_of(old, step.node), tools_of(new, step.node)
    gone = (tool for tool in agent.tool_calls if tool not in now and may_write(old, tool))
    added = next((tool for tool in now if tool not in before and may_write(new, tool)), None)
    # If it was renamed, neither the model nor `max_calls` would know of the write.
    if added and (tool := next(gone, None)):
        raise unfit(f"'{tool}' has written and is gone, and the new tool '{added}' could repeat it")


def _screening(state: RunState, plan: Plan, node: str) -> tuple[object, ...]:
    """What has already been applied to a pass's transcript. Another model may do the judging."""
    protection = protection_at(state, plan, node)
    own = protection.own if "tool_results" in protection.on else None
    rules: list[Rule] = [*protection.masks, *filter(None, [own])]
    mode = protection.own and protection.own.mode
    return protection.on, mode, [(rule.mode, rule.checks) for rule in rules]
