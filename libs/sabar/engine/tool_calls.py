"""A model, or an MCP client, asks for a tool; this decides whether it runs."""

from collections.abc import Mapping

from sabar.blocks.base import CalledBlock, Outcome
from sabar.blocks.tools import CalledTool
from sabar.contracts import facts as f
from sabar.contracts.approvals import Ask, Verdict
from sabar.contracts.base import Json
from sabar.contracts.failures import BUDGET_EXCEEDED, OUTCOME_UNKNOWN, Failure, SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.messages import Action, CallFinished
from sabar.contracts.subjects import Queue
from sabar.contracts.values import Output, as_text, parse_json
from sabar.contracts.workflow import Retry
from sabar.engine import guarding, people, permission, simulating
from sabar.engine.decision import Decision
from sabar.engine.state import Pass, Step
from sabar.engine.toolbox import Tool, is_named_after, listing_of

LISTING_RETRY = Retry(times=2, delay=0.5)


def has_listed(decision: Decision, step: Step) -> bool:
    """Whether the step knows all its tools. If not, this asks the next node what it offers."""
    to_list = decision.plan.toolbox(step.node).to_list
    placed = next((each for id_, each in to_list.items() if id_ not in step.listed), None)
    if placed is None:
        return True
    block = placed.block
    assert isinstance(block, CalledTool)
    timeout = min(placed.node.timeout or block.default_timeout, CalledTool.default_timeout)
    decision.send(step, placed.id, block.served_by(), timeout, listing_of(placed))
    return False


def take_listing(decision: Decision, step: Step, result: CallFinished) -> None:
    assert step.call is not None
    node_id = step.call.node
    if result.failure is None:
        decision.record(
            f.ToolsListed(at=decision.now, step=step.id, node=node_id, offers=result.offers)
        )
        decision.ready.append(step.id)
        return
    failure = result.failure.model_copy(update={"node": node_id})
    retry = decision.plan.nodes[node_id].node.retry or LISTING_RETRY
    if not decision.back_off(step, failure, retry, "call"):
        decision.fail(step, failure)


def call_for_model(decision: Decision, step: Step, agent: Pass) -> None:
    call = agent.open_calls[0]
    try:
        tools = decision.plan.toolbox(step.node).tools(step.listed, screened=bool(agent.masks))
        tool = _linked_tool(call.name, tools)
        arguments = agent.restored or _read_arguments(call.arguments, decision.limits)
        if agent.restored or not guarding.unmasks(decision, step, tool, arguments):
            _call(decision, step, tool, arguments, agent.tool_calls.get(tool.placed.id, 0))
    except SabarError as refusal:
        returned(decision, step, None, refusal.failure)


def take_result(decision: Decision, step: Step, result: CallFinished) -> None:
    assert step.call is not None
    placed = decision.plan.nodes[step.call.node]
    failure = result.failure and result.failure.model_copy(update={"node": placed.id})
    if failure and failure.code in (OUTCOME_UNKNOWN, BUDGET_EXCEEDED):
        decision.fail(step, failure)
    elif not (failure and decision.back_off(step, failure, placed.node.retry, "call")):
        shown = decision.plan.tool(placed.id).max_result_chars
        returned(decision, step, result.output, failure, shown)


def refuse(decision: Decision, step: Step, verdict: Verdict) -> None:
    """A call that was not approved."""
    if verdict.status == "expired":
        failure = Failure(code="approval_expired", message="Nobody approved this call in time")
    else:
        why = f": {verdict.comment}" if verdict.comment else ""
        failure = Failure(code="rejected", message=f"A person rejected this call{why}")
    if step.agent:
        returned(decision, step, None, failure)
    else:
        decision.fail(step, failure)


def check_edit(decision: Decision, step: Step, edited: Json) -> None:
    """Raises if a step that awaits approval could not call its tool with these arguments."""
    assert step.call is not None
    assert step.call.ask is not None
    assert decision.state.origin is not None
    event = decision.state.origin.event
    name = step.agent.open_calls[0].name if step.agent else event["body"]["tool"]
    tool = decision.plan.toolbox(step.node).tools(step.listed)[name]
    permission.check_edit(decision, step, tool, step.call.ask.arguments, edited)
    decision.render(step, decision.plan.actions.get(tool.placed.id, tool.placed), edited)


def start_for_caller(decision: Decision, trigger: str, asked: str) -> None:
    """The tool that a `ToolsTrigger`'s caller asked for is the run's one step."""
    linked = decision.plan.nodes[trigger].node.uses["tools"]
    if owner := next((id_ for id_ in linked if is_named_after(asked, id_)), None):
        decision.start(owner, f.TOP, (trigger,), len(decision.plan.layout.ranks))
    else:
        message = f"There is no tool '{asked[:200]}'. The server's list gives their names"
        failure = Failure(code="unknown_tool", message=message, node=trigger)
        decision.record(f.RunEnded(at=decision.now, status="failed", failure=failure))


def call_for_caller(decision: Decision, step: Step) -> None:
    assert decision.state.origin is not None
    if has_listed(decision, step):
        asked = decision.state.origin.event["body"]
        tool = _linked_tool(asked["tool"], decision.plan.toolbox(step.node).tools(step.listed))
        _call(decision, step, tool, asked.get("arguments"), 0)


def _call(decision: Decision, step: Step, tool: Tool, arguments: Json, used: int) -> None:
    """Every check that stands between a request and a tool."""
    arguments = {} if arguments is None or arguments == "" else arguments
    arguments = step.granted.arguments if step.granted and step.granted.edited else arguments
    permission.check(decision, step, tool, arguments)
    limit = tool.block.max_calls
    if limit is not None and used >= limit:
        raise SabarError("max_calls", f"This tool has had the {limit} calls that it is allowed")
    worker = decision.plan.actions.get(tool.placed.id, tool.placed)
    block, more = worker.block, dict[str, Json]()
    if isinstance(block, CalledTool):
        queue, idempotent = block.served_by(), tool.offer.idempotent
        more = {"offer": tool.offer.name, "arguments": arguments}
    else:
        assert isinstance(block, CalledBlock)
        queue, idempotent = block.queue, tool.offer.idempotent or block.idempotent
    if queue == Queue.HOSTED and step.agent:
        more["model"] = decision.plan.resources(step.node).choice(step.agent.switches)
    action = Action(
        type=worker.node.type,
        settings=decision.render(step, worker, arguments),
        writes=tool.offer.effect == "write",
        idempotent=idempotent,
        **more,
    )
    if output := simulating.result(decision, step, tool.placed.id, action, arguments):
        if step.agent:
            returned(decision, step, output, None, tool.block.max_result_chars)
        else:
            decision.succeed(step, Outcome(output))
    # Last, so that nobody is asked about a call that could not be made.
    elif step.granted is None and permission.needs_approval(decision, step, tool, arguments):
        people.request(decision, step, tool.placed, _ask(tool, arguments))
    else:
        decision.act(step, tool.placed, queue, block.default_timeout, action)


def _ask(tool: Tool, arguments: Json) -> Ask:
    offer = tool.offer
    return Ask(
        kind="tool",
        tool=f"{tool.placed.id}/{offer.name}" if offer.name else tool.placed.id,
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


def returned(
    decision: Decision,
    step: Step,
    output: Output | None,
    failure: Failure | None,
    shown: int | None = None,
) -> None:
    result: dict[str, Json] = {"output": output, "failure": failure, "shown": shown}
    note = _approvers_note(step.granted) if step.granted else ""
    decision.record(f.ToolReturned(at=decision.now, step=step.id, note=note, **result))
    decision.ready.append(step.id)


def _approvers_note(granted: Verdict) -> str:
    notes = []
    if granted.edited:
        notes.append(f"The approver changed the arguments to {as_text(granted.arguments)}.")
    if granted.comment:
        notes.append(f"The approver says: {granted.comment}")
    return " ".join(notes)
