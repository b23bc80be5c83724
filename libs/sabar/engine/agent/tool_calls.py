"""Handle a model's or an MCP client's request for a tool: check it, get approval and send it."""

from collections.abc import Mapping

from sabar.blocks.base import CalledBlock, Outcome
from sabar.blocks.tools import CalledTool
from sabar.contracts import facts as f
from sabar.contracts.approvals import PersonRequest, Verdict
from sabar.contracts.base import Json
from sabar.contracts.failures import BUDGET_EXCEEDED, OUTCOME_UNKNOWN, Failure, SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.messages import Action, CallFinished
from sabar.contracts.subjects import Queue
from sabar.contracts.values import Output, as_text, parse_json
from sabar.contracts.workflow import Retry
from sabar.engine.agent import documents, tool_permissions
from sabar.engine.agent.toolbox import Tool, is_named_after, listing_of
from sabar.engine.evaluation import simulated_calls
from sabar.engine.guardrails import enforcement
from sabar.engine.machine import approvals, outages
from sabar.engine.machine.calls import ActionCall, ListingCall, PersonCall, qualified_name
from sabar.engine.machine.state import Pass, Step
from sabar.engine.machine.transition import Transition

LISTING_RETRY = Retry(times=2, delay=0.5)


def has_listed(transition: Transition, step: Step) -> bool:
    """True if the step knows all its tools. If not, ask the next node what it offers."""
    to_list = transition.plan.toolbox(step.node).to_list
    bound = next((each for id_, each in to_list.items() if id_ not in step.listed), None)
    if bound is None:
        return True
    block = bound.block
    assert isinstance(block, CalledTool)
    timeout = min(bound.node.timeout or block.default_timeout, CalledTool.default_timeout)
    transition.send(step, bound.id, block.served_by(), timeout, listing_of(bound))
    return False


def take_listing(
    transition: Transition, step: Step, call: ListingCall, result: CallFinished
) -> None:
    node_id = call.node
    if result.failure is None:
        transition.record(
            f.ToolsListed(at=transition.now, step=step.id, node=node_id, offers=result.offers)
        )
        transition.ready.append(step.id)
        return
    failure = result.failure.model_copy(update={"node": node_id})
    usual = None if outages.is_hopeless(transition, [failure]) else LISTING_RETRY
    retry = transition.plan.nodes[node_id].node.retry or usual
    if not transition.back_off(step, failure, retry, "call"):
        transition.fail(step, failure)


def call_for_model(transition: Transition, step: Step, agent: Pass) -> None:
    """Handle the first open tool call. A refusal goes back to the model as its result."""
    call = agent.open_calls[0]
    try:
        tools = transition.plan.toolbox(step.node).tools(step.listed, screened=bool(agent.masks))
        tool = _linked_tool(call.name, tools)
        arguments = agent.restored or _read_arguments(call.arguments, transition.limits)
        if agent.restored or not enforcement.unmask_arguments(transition, step, tool, arguments):
            _call(transition, step, tool, arguments, agent.tool_calls.get(tool.bound.id, 0))
    except SabarError as refusal:
        record_result(transition, step, None, refusal.failure)


def take_result(transition: Transition, step: Step, call: ActionCall, result: CallFinished) -> None:
    bound = transition.plan.nodes[call.node]
    failure = result.failure and result.failure.model_copy(update={"node": bound.id})
    if failure and failure.code in (OUTCOME_UNKNOWN, BUDGET_EXCEEDED):
        transition.fail(step, failure)
    elif not (failure and transition.back_off(step, failure, bound.node.retry, "call")):
        shown = transition.plan.tool(bound.id).max_result_chars
        record_result(transition, step, result.output, failure, shown)


def refuse(transition: Transition, step: Step, verdict: Verdict) -> None:
    """End a tool call that was rejected, or that nobody approved in time."""
    if verdict.status == "expired":
        failure = Failure(code="approval_expired", message="Nobody approved this call in time")
    else:
        why = f": {verdict.comment}" if verdict.comment else ""
        failure = Failure(code="rejected", message=f"A person rejected this call{why}")
    if step.agent:
        record_result(transition, step, None, failure)
    else:
        transition.fail(step, failure)


def check_edit(transition: Transition, step: Step, edited: Json) -> None:
    """Raise if a step that awaits approval could not call its tool with these arguments."""
    assert isinstance(step.call, PersonCall)
    assert transition.state.origin is not None
    event = transition.state.origin.event
    name = step.agent.open_calls[0].name if step.agent else event["body"]["tool"]
    tool = transition.plan.toolbox(step.node).tools(step.listed)[name]
    tool_permissions.check_edit(transition, step, tool, step.call.ask.arguments, edited)
    transition.render(step, transition.plan.actions.get(tool.bound.id, tool.bound), edited)


def start_for_caller(transition: Transition, trigger: str, asked: str) -> None:
    """Start the tool that a `ToolsTrigger`'s caller asked for, as the run's one step."""
    linked = transition.plan.nodes[trigger].node.uses["tools"]
    if owner := next((id_ for id_ in linked if is_named_after(asked, id_)), None):
        transition.start(owner, f.TOP, (trigger,), len(transition.plan.layout.ranks))
    else:
        message = f"There is no tool '{asked[:200]}'. The server's list gives their names"
        failure = Failure(code="unknown_tool", message=message, node=trigger)
        transition.record(f.RunEnded(at=transition.now, status="failed", failure=failure))


def call_for_caller(transition: Transition, step: Step) -> None:
    """Advance the step that `start_for_caller` started."""
    assert transition.state.origin is not None
    if has_listed(transition, step):
        asked = transition.state.origin.event["body"]
        tool = _linked_tool(asked["tool"], transition.plan.toolbox(step.node).tools(step.listed))
        _call(transition, step, tool, asked.get("arguments"), 0)


def _call(transition: Transition, step: Step, tool: Tool, arguments: Json, used: int) -> None:
    """Check a tool call's arguments, rights and limits, then simulate it, ask or send it."""
    arguments = {} if arguments is None or arguments == "" else arguments
    approval = step.tries.approval
    arguments = approval.arguments if approval and approval.edited else arguments
    tool_permissions.check(transition, step, tool, arguments)
    limit = tool.block.max_calls
    if limit is not None and used >= limit:
        raise SabarError("max_calls", f"This tool has had the {limit} calls that it is allowed")
    worker = transition.plan.actions.get(tool.bound.id, tool.bound)
    block, more = worker.block, dict[str, Json]()
    if isinstance(block, CalledTool):
        queue, idempotent = block.served_by(), tool.offer.idempotent
        more = {"offer": tool.offer.name, "arguments": arguments}
    else:
        assert isinstance(block, CalledBlock)
        queue, idempotent = block.queue, tool.offer.idempotent or block.idempotent
    if queue == Queue.HOSTED and step.agent:
        more["model"] = transition.plan.resources(step.node).choice(step.agent.switches)
    action = Action(
        type=worker.node.type,
        settings=transition.render(step, worker, arguments),
        writes=tool.offer.effect == "write",
        idempotent=idempotent,
        **more,
    )
    if output := simulated_calls.result(transition, step, tool.bound.id, action, arguments):
        if step.agent:
            record_result(transition, step, output, None, tool.block.max_result_chars)
        else:
            transition.succeed(step, Outcome(output))
    # Last, so that nobody is asked about a call that could not be made.
    elif approval is None and tool_permissions.needs_approval(transition, step, tool, arguments):
        approvals.request(transition, step, tool.bound, _ask(tool, arguments))
    else:
        transition.send_action(step, tool.bound, queue, block.default_timeout, action)


def _ask(tool: Tool, arguments: Json) -> PersonRequest:
    offer = tool.offer
    return PersonRequest(
        kind="tool",
        tool=qualified_name(tool.bound.id, offer.name),
        effect=offer.effect,
        message=offer.description,
        arguments=arguments,
        parameters=offer.parameters,
    )


def _linked_tool(name: str, tools: Mapping[str, Tool]) -> Tool:
    if name not in tools or tools[name].hosted:
        raise _unknown(name, {name: None for name, tool in tools.items() if not tool.hosted})
    return tools[name]


def _unknown(name: str, known: Mapping[str, object]) -> SabarError:
    names = ", ".join(known) or "none"
    return SabarError("unknown_tool", f"There is no tool '{name[:200]}'. Your tools: {names}")


def _read_arguments(text: str, limits: Limits) -> Json:
    try:
        return parse_json(text.strip() or "{}", limits, "The arguments' text")
    except SabarError as error:
        raise SabarError("invalid_arguments", error.failure.message) from None


def record_result(
    transition: Transition,
    step: Step,
    output: Output | None,
    failure: Failure | None,
    shown: int | None = None,
) -> None:
    """Give the model a tool call's result, of which it sees `shown` characters."""
    result: dict[str, Json] = {"output": output, "failure": failure, "shown": shown}
    note = _approvers_note(step.tries.approval) if step.tries.approval else ""
    transition.record(f.ToolReturned(at=transition.now, step=step.id, note=note, **result))
    if output and output.files:
        documents.attach_result(transition, step, output)
    transition.ready.append(step.id)


def _approvers_note(granted: Verdict) -> str:
    notes = []
    if granted.edited:
        notes.append(f"The approver changed the arguments to {as_text(granted.arguments)}.")
    if granted.comment:
        notes.append(f"The approver says: {granted.comment}")
    return " ".join(notes)
