"""Drive an agent's pass: read its history, call its model, check its answer and remember it."""

from sabar.blocks.base import AgentBlock, AgentPrompt, MemoryResource
from sabar.blocks.scoring import ScoringBlock
from sabar.contracts import facts as f
from sabar.contracts.conversations import HistorySource
from sabar.contracts.failures import BUDGET_EXCEEDED, THROTTLED, Failure, SabarError
from sabar.contracts.guardrails import TOKEN
from sabar.contracts.messages import CallFinished
from sabar.contracts.scores import Score
from sabar.contracts.subjects import Queue
from sabar.contracts.transcript import ChatMessage, ModelReply
from sabar.contracts.values import Output
from sabar.engine.agent import documents, tool_calls
from sabar.engine.agent.prompts import as_history, take_data_urls, user_message
from sabar.engine.agent.senders import as_recalled_by, sender_of
from sabar.engine.agent.structured_output import INVALID_OUTPUT, read_answer
from sabar.engine.expressions.lookup import attachments, current_input, key_lookup_for
from sabar.engine.expressions.placeholders import Renderer
from sabar.engine.guardrails import enforcement
from sabar.engine.guardrails.passages import mask_table_of, protection_at
from sabar.engine.machine import holds, outages
from sabar.engine.machine.state import Pass, Step
from sabar.engine.machine.transition import MODEL_RETRY, MODEL_TIMEOUT, Transition

MOST_REPAIRS = 2

_LONGEST_KEY = 500
_TRANSCRIPT_TURNS = 1000


def advance(transition: Transition, step: Step, block: AgentBlock | ScoringBlock) -> None:
    """Make an agent's next move: list its tools, start its pass, or call a tool or its model."""
    agent, resources = step.agent, transition.plan.resources(step.node)
    if agent is None:
        if tool_calls.has_listed(transition, step):
            start_pass(transition, step, None)
    elif agent.outdated:
        if tool_calls.has_listed(transition, step):
            _revise_pass(transition, step)
    elif agent.unread:
        documents.read_next(transition, step, agent)
    elif agent.has_answer:
        _answered(transition, step, agent)
    elif agent.model_calls >= block.most_model_calls():
        # Tools asked for in the last reply do not run: no model would read their results.
        message = f"The agent made {agent.model_calls} model calls without answering (max_steps)"
        raise SabarError("max_steps", message)
    elif agent.open_calls:
        tool_calls.call_for_model(transition, step, agent)
    elif not enforcement.screen_pass(transition, step, agent):
        timeout = resources.model.node.timeout or MODEL_TIMEOUT
        model = resources.choice(agent.switches).model
        transition.send(step, resources.model.id, Queue.MODELS, timeout, model=model)


def start_pass(
    transition: Transition,
    step: Step,
    recalled: tuple[ChatMessage, ...] | None,
    stored_as: str | None = None,
) -> None:
    """Start the pass or, if it needs a stored history, ask for that and be called again."""
    state, bound = transition.state, transition.plan.nodes[step.node]
    assert isinstance(bound.block, AgentBlock)
    assert state.origin is not None
    prompt = bound.block.model_validate(transition.render(step, bound)).brief()
    memory = _memory(transition, step) if state.origin.history is None else None
    if recalled is None and (recall := _recall(transition, prompt, memory)):
        transition.record(f.HistoryAsked(at=transition.now, step=step.id, recall=recall))
        return
    history = (recalled or state.origin.history or ()) if prompt.history else ()
    instructions = prompt.instructions
    instructions, inline = take_data_urls(instructions) if prompt.images else (instructions, [])
    given, attached = current_input(state, step), attachments(state, step)
    message = user_message(
        given, [*attached, *inline], images=prompt.images, override=prompt.message
    )
    if sender := sender_of(state.origin):
        message = message.model_copy(update={"sender": sender})
    history = as_history(as_recalled_by(sender, history), images=prompt.images)
    history, message = documents.attach(transition, step, prompt, given, attached, history, message)
    protection = protection_at(state, transition.plan, step.node)
    checked = protection.checks and documents.any_in((*history, message))
    transition.record(
        f.PassStarted(
            at=transition.now,
            step=step.id,
            instructions=instructions,
            message=message,
            history=history,
            memory=memory and memory.model_copy(update={"stored_as": stored_as}),
            masks=mask_table_of(state) if protection.masks or protection.own or checked else None,
            guards=protection.on,
        )
    )
    transition.ready.append(step.id)


def _revise_pass(transition: Transition, step: Step) -> None:
    """Give a pass that began on another version the instructions of this one."""
    bound = transition.plan.nodes[step.node]
    assert isinstance(bound.block, AgentBlock)
    prompt = bound.block.model_validate(transition.render(step, bound)).brief()
    text = take_data_urls(prompt.instructions)[0] if prompt.images else prompt.instructions
    transition.record(f.PassRevised(at=transition.now, step=step.id, instructions=text))
    transition.ready.append(step.id)


def take_model_result(transition: Transition, step: Step, result: CallFinished) -> None:
    assert step.agent is not None
    if result.reply is not None:
        _model_replied(transition, step, result.reply)
    else:
        assert result.failure is not None
        _model_failed(transition, step, step.agent, result.failure)


def finish_pass(transition: Transition, step: Step) -> None:
    """End a pass with its answer, now that its memory has been told of it."""
    assert step.agent is not None
    _conclude(transition, step, _answer(transition, step, step.agent))


def _memory(transition: Transition, step: Step) -> HistorySource | None:
    """Work out the memory, and the key in it, under which the pass is remembered."""
    bound, origin = transition.plan.resources(step.node).memory, transition.state.origin
    if bound is None or origin is None:
        return None
    assert isinstance(bound.block, MemoryResource)
    renderer = Renderer(key_lookup_for(transition.state, step), transition.limits)
    memory = bound.block.model_validate(renderer.settings(type(bound.block), bound.node.settings))
    # An empty key is never replaced by a default: strangers would share one history.
    own = "key" in memory.model_fields_set
    key = memory.key if own else origin.place and origin.place.conversation
    if not key or len(key) > _LONGEST_KEY:
        message = f"The memory '{bound.id}' needs a `key` of 1 to {_LONGEST_KEY} characters"
        raise SabarError("invalid_setting", message if own else f"{message}, or a conversation")
    if token := TOKEN.search(key):
        message = f"The `key` of '{bound.id}' holds {token[0]}, which is someone else in each run"
        raise SabarError("invalid_setting", f"{message}. Take it from {{event.…}}")
    ordered = not own and bound.id in transition.plan.single_pass_memories
    return HistorySource(memory=bound.id, key=key, window=memory.window, ordered=ordered)


def _recall(
    transition: Transition, prompt: AgentPrompt, memory: HistorySource | None
) -> HistorySource | None:
    """Say which history to read before the pass starts, if any."""
    turn = transition.state.origin and transition.state.origin.place
    if not prompt.history:
        return memory and memory.model_copy(update={"window": 0})
    if memory or not turn or turn.number == 1:
        return memory
    return HistorySource(memory=None, key=turn.conversation, window=_TRANSCRIPT_TURNS)


def _model_failed(transition: Transition, step: Step, agent: Pass, failure: Failure) -> None:
    resources = transition.plan.resources(step.node)
    if failure.code == THROTTLED:
        holds.throttle(transition, step, failure)
    elif failure.code == BUDGET_EXCEEDED:
        transition.fail(step, failure)
    elif len(agent.failures) + 1 < len(resources.choices):
        transition.record(f.ModelSwitched(at=transition.now, step=step.id, failure=failure))
        transition.ready.append(step.id)
    else:
        failures, first = (*agent.failures, failure), agent.switches - len(agent.failures)
        tried = [(resources.choice(first + n).connection, each) for n, each in enumerate(failures)]
        failure, retry = _combined_failure(*failures), resources.model.node.retry or MODEL_RETRY
        may_pass = any(each.code not in holds.HOLDING_CODES for each in failures)
        if not resources.model.node.retry and outages.is_hopeless(transition, failures):
            may_pass = False
        if not (
            outages.outlasts(transition, step, failures)
            or (may_pass and transition.back_off(step, failure, retry, "call"))
            or holds.holds(transition, step, tried)
        ):
            transition.fail(step, failure)


def _combined_failure(*failures: Failure) -> Failure:
    """Join the models' failures into one, which is retryable if any of them is."""
    temporary = (each for each in failures if each.retryable)
    chosen = min(temporary, key=lambda each: each.retry_after or 0, default=failures[0])
    return chosen.model_copy(update={"message": " Then: ".join(e.message for e in failures)})


def _model_replied(transition: Transition, step: Step, reply: ModelReply) -> None:
    tools = transition.plan.toolbox(step.node).tools(step.listed)
    nodes = tuple(tools[call.name].bound.id for call in reply.hosted_calls)
    transition.record(
        f.ModelReplied(at=transition.now, step=step.id, reply=reply, hosted_nodes=nodes)
    )
    step = transition.state.steps[step.id]
    assert step.agent is not None
    if reply.stop == "length":
        raise SabarError("output_truncated", "The model's reply was cut short: raise max_tokens")
    if reply.stop == "refusal":
        words = "" if step.agent.quiet else reply.message.text
        raise SabarError("model_refused", f"The model refused to answer. {words}")
    if reply.message.tool_calls:
        transition.ready.append(step.id)
    else:
        _answered(transition, step, step.agent)


def _answered(transition: Transition, step: Step, agent: Pass) -> None:
    """Screen and check the model's answer, then ask for a repair, remember it or conclude."""
    if enforcement.screen_pass(transition, step, agent):
        return
    enforced = agent.schema_enforced
    try:
        answer = _answer(transition, step, agent)
    except SabarError as error:
        problem = error.failure.message
        text = f"That answer does not fit the schema: {problem}. Answer again, with the JSON alone."
        text = text if enforced else "Now give that answer as JSON alone, fitting the schema."
        # Recorded even when giving up, so that a retry of the step goes on with this request.
        transition.record(
            f.RepairAsked(at=transition.now, step=step.id, text=text, counts=enforced)
        )
        if enforced and agent.repairs >= MOST_REPAIRS:
            message = f"After {MOST_REPAIRS} repairs the answer still does not fit: {problem}"
            raise SabarError(INVALID_OUTPUT, message, retryable=True) from None
        transition.ready.append(step.id)
        return
    if agent.memory and agent.memory.memory:
        transition.send(step, agent.memory.memory, Queue.RECORDS, MODEL_TIMEOUT)
    else:
        _conclude(transition, step, answer)


def _answer(transition: Transition, step: Step, agent: Pass) -> Output:
    reply, schema = agent.transcript[-1], transition.plan.resources(step.node).answer
    answer = (
        read_answer(reply.text, schema, transition.limits) if schema else Output(raw=reply.text)
    )
    gathered = {"files": agent.files, "citations": tuple(dict.fromkeys(agent.citations))}
    return answer.model_copy(update=gathered) if agent.files or agent.citations else answer


def _conclude(transition: Transition, step: Step, answer: Output) -> None:
    block = transition.plan.nodes[step.node].block
    if isinstance(block, AgentBlock):
        transition.succeed(step, block.conclude(answer))
    else:
        transition.record_judgement(
            step, Score(value=answer.parsed["score"], reason=answer.parsed["reason"])
        )
