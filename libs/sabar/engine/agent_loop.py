"""An agent's pass: its history, its model calls, its answer and what it remembers."""

from sabar.blocks.base import AgentBlock, Brief, MemoryResource
from sabar.blocks.scoring import ScoringBlock
from sabar.contracts import facts as f
from sabar.contracts.conversations import Recall
from sabar.contracts.failures import BUDGET_EXCEEDED, THROTTLED, Failure, SabarError
from sabar.contracts.guardrails import TOKEN
from sabar.contracts.messages import CallFinished
from sabar.contracts.scores import Score
from sabar.contracts.subjects import Queue
from sabar.contracts.transcript import ChatMessage, ModelReply
from sabar.contracts.values import Output
from sabar.engine import guarding, tool_calls
from sabar.engine.answers import INVALID_OUTPUT, read_answer
from sabar.engine.decision import MODEL_RETRY, MODEL_TIMEOUT, Decision
from sabar.engine.lookup import attachments, current_input
from sabar.engine.passages import protection_at, table_in
from sabar.engine.prompts import as_history, take_data_urls, user_message
from sabar.engine.state import Pass, Step

MOST_REPAIRS = 2

_LONGEST_KEY = 500
_TRANSCRIPT_TURNS = 1000


def advance(decision: Decision, step: Step, block: AgentBlock | ScoringBlock) -> None:
    agent, resources = step.agent, decision.plan.resources(step.node)
    if agent is None:
        if tool_calls.has_listed(decision, step):
            start_pass(decision, step, None)
    elif agent.has_answer:
        _answered(decision, step, agent)
    elif agent.model_calls >= block.most_model_calls():
        # Tools asked for in the last reply do not run: no model would read their results.
        message = f"The agent made {agent.model_calls} model calls without answering (max_steps)"
        raise SabarError("max_steps", message)
    elif agent.open_calls:
        tool_calls.call_for_model(decision, step, agent)
    elif not guarding.holds(decision, step, agent):
        timeout = resources.model.node.timeout or MODEL_TIMEOUT
        model = resources.choice(agent.switches).model
        decision.send(step, resources.model.id, Queue.MODELS, timeout, model=model)


def start_pass(
    decision: Decision,
    step: Step,
    recalled: tuple[ChatMessage, ...] | None,
    stored_as: str | None = None,
) -> None:
    """If the pass needs a memory or a stored history, this asks for it and is called again."""
    state, placed = decision.state, decision.plan.nodes[step.node]
    assert isinstance(placed.block, AgentBlock)
    assert state.origin is not None
    brief = placed.block.model_validate(decision.render(step, placed)).brief()
    memory = _memory(decision, step) if state.origin.history is None else None
    if recalled is None and (recall := _recall(decision, brief, memory)):
        decision.record(f.HistoryAsked(at=decision.now, step=step.id, recall=recall))
        return
    history = (recalled or state.origin.history or ()) if brief.history else ()
    instructions = brief.instructions
    instructions, inline = take_data_urls(instructions) if brief.images else (instructions, [])
    message = user_message(
        current_input(state, step),
        [*attachments(state, step), *inline],
        images=brief.images,
        override=brief.message,
    )
    protection = protection_at(state, decision.plan, step.node)
    decision.record(
        f.PassStarted(
            at=decision.now,
            step=step.id,
            instructions=instructions,
            message=message,
            history=as_history(history, images=brief.images),
            memory=memory and memory.model_copy(update={"stored_as": stored_as}),
            masks=table_in(state) if protection.masks or protection.own else None,
            guards=protection.on,
        )
    )
    decision.ready.append(step.id)


def take_result(decision: Decision, step: Step, agent: Pass, result: CallFinished) -> None:
    assert step.call is not None
    if step.call.action is not None:
        tool_calls.take_result(decision, step, result)
    elif step.call.queue == Queue.RECORDS:
        _conclude(decision, step, _answer(decision, step, agent))
    elif result.reply is not None:
        _model_replied(decision, step, result.reply)
    else:
        assert result.failure is not None
        _model_failed(decision, step, agent, result.failure)


def _memory(decision: Decision, step: Step) -> Recall | None:
    placed, origin = decision.plan.resources(step.node).memory, decision.state.origin
    if placed is None or origin is None:
        return None
    assert isinstance(placed.block, MemoryResource)
    memory = placed.block.model_validate(decision.render(step, placed))
    # An empty key is never replaced by a default: strangers would share one history.
    own = "key" in memory.model_fields_set
    key = memory.key if own else origin.place and origin.place.conversation
    if not key or len(key) > _LONGEST_KEY:
        message = f"The memory '{placed.id}' needs a `key` of 1 to {_LONGEST_KEY} characters"
        raise SabarError("invalid_setting", message if own else f"{message}, or a conversation")
    if token := TOKEN.search(key):
        message = f"The `key` of '{placed.id}' holds {token[0]}, which is someone else in each run"
        raise SabarError("invalid_setting", f"{message}. Take it from {{event.…}}")
    ordered = not own and placed.id in decision.plan.single_pass_memories
    return Recall(memory=placed.id, key=key, window=memory.window, ordered=ordered)


def _recall(decision: Decision, brief: Brief, memory: Recall | None) -> Recall | None:
    turn = decision.state.origin and decision.state.origin.place
    if not brief.history:
        return memory and memory.model_copy(update={"window": 0})
    if memory or not turn or turn.number == 1:
        return memory
    return Recall(memory=None, key=turn.conversation, window=_TRANSCRIPT_TURNS)


def _model_failed(decision: Decision, step: Step, agent: Pass, failure: Failure) -> None:
    resources = decision.plan.resources(step.node)
    if failure.code == THROTTLED:
        decision.sleep(step, "throttled", decision.now + (failure.retry_after or 1))
    elif failure.code == BUDGET_EXCEEDED:
        decision.fail(step, failure)
    elif len(agent.failures) + 1 < len(resources.choices):
        decision.record(f.ModelSwitched(at=decision.now, step=step.id, failure=failure))
        decision.ready.append(step.id)
    else:
        failure = _of_all(*agent.failures, failure)
        if not decision.back_off(step, failure, resources.model.node.retry or MODEL_RETRY, "call"):
            decision.fail(step, failure)


def _of_all(*failures: Failure) -> Failure:
    """Another round is worth it as soon as one of the models may be back."""
    passing = (each for each in failures if each.retryable)
    chosen = min(passing, key=lambda each: each.retry_after or 0, default=failures[0])
    return chosen.model_copy(update={"message": " Then: ".join(e.message for e in failures)})


def _model_replied(decision: Decision, step: Step, reply: ModelReply) -> None:
    tools = decision.plan.toolbox(step.node).tools(step.listed)
    nodes = tuple(tools[call.name].placed.id for call in reply.hosted_calls)
    decision.record(f.ModelReplied(at=decision.now, step=step.id, reply=reply, hosted_nodes=nodes))
    step = decision.state.steps[step.id]
    assert step.agent is not None
    if reply.stop == "length":
        raise SabarError("output_truncated", "The model's reply was cut short: raise max_tokens")
    if reply.stop == "refusal":
        words = "" if step.agent.quiet else reply.message.text
        raise SabarError("model_refused", f"The model refused to answer. {words}")
    if reply.message.tool_calls:
        decision.ready.append(step.id)
    else:
        _answered(decision, step, step.agent)


def _answered(decision: Decision, step: Step, agent: Pass) -> None:
    if guarding.holds(decision, step, agent):
        return
    held = agent.held
    try:
        answer = _answer(decision, step, agent)
    except SabarError as error:
        problem = error.failure.message
        text = f"That answer does not fit the schema: {problem}. Answer again, with the JSON alone."
        text = text if held else "Now give that answer as JSON alone, fitting the schema."
        # Recorded even when giving up, so that a retry of the step goes on with this request.
        decision.record(f.RepairAsked(at=decision.now, step=step.id, text=text, counts=held))
        if held and agent.repairs >= MOST_REPAIRS:
            message = f"After {MOST_REPAIRS} repairs the answer still does not fit: {problem}"
            raise SabarError(INVALID_OUTPUT, message, retryable=True) from None
        decision.ready.append(step.id)
        return
    if agent.memory and agent.memory.memory:
        decision.send(step, agent.memory.memory, Queue.RECORDS, MODEL_TIMEOUT)
    else:
        _conclude(decision, step, answer)


def _answer(decision: Decision, step: Step, agent: Pass) -> Output:
    reply, schema = agent.transcript[-1], decision.plan.resources(step.node).answer
    answer = read_answer(reply.text, schema, decision.limits) if schema else Output(raw=reply.text)
    gathered = {"files": agent.files, "citations": tuple(dict.fromkeys(agent.citations))}
    return answer.model_copy(update=gathered) if agent.files or agent.citations else answer


def _conclude(decision: Decision, step: Step, answer: Output) -> None:
    block = decision.plan.nodes[step.node].block
    if isinstance(block, AgentBlock):
        decision.succeed(step, block.conclude(answer))
    else:
        decision.judged(step, Score(value=answer.parsed["score"], reason=answer.parsed["reason"]))
