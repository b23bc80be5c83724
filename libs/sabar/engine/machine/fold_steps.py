"""Folding the facts that move one step on and touch no other."""

from dataclasses import replace
from typing import assert_never

from sabar.contracts import facts as f
from sabar.contracts.approvals import Verdict
from sabar.contracts.transcript import ImagePart, TextPart, ToolMessage, Usage, UserMessage
from sabar.contracts.values import Output
from sabar.engine.machine.state import Pass, Repetition, Screening, Step

_OfCall = f.CallSent | f.CallResent | f.CallDeferred | f.CallCharged | f.ToolsListed
_OfPass = f.ModelReplied | f.ModelSwitched | f.RepairAsked | f.ToolReturned | f.PassScreened
OfScreening = (
    f.ScreeningBegan | f.QuestionsRaised | f.QuestionAnswered | f.QuestionFailed | f.ScreeningEnded
)
Progress = (
    f.StepPaused
    | f.StepSlept
    | f.StepResumed
    | f.RepetitionBegan
    | f.HistoryAsked
    | f.PassStarted
    | f.PersonDecided
    | f.Scored
    | _OfCall
    | _OfPass
)


def progressed(step: Step, fact: Progress) -> Step:
    match fact:
        case f.CallSent() | f.CallResent() | f.CallDeferred() | f.CallCharged() | f.ToolsListed():
            return _of_call(step, fact)
        case f.PersonDecided():
            return _decided(step, fact.verdict)
        case f.RepetitionBegan():
            return replace(step, repetition=Repetition(fact.items))
        case f.HistoryAsked():
            deadline = fact.deadline if fact.queued else step.deadline
            return replace(step, recall=fact.recall, queued=fact.queued, deadline=deadline)
        case f.PassStarted():
            agent = Pass(
                fact.instructions,
                fact.history,
                (fact.message,),
                fact.memory,
                masks=fact.masks,
                guards=fact.guards,
            )
            return replace(step, agent=agent, recall=None, queued=False)
        case f.StepPaused():
            return _paused(step, fact)
        case f.StepSlept():
            ends_at = fact.until if fact.reason == "timer" else None
            return replace(step, call=None, resume_at=fact.until, ends_at=ends_at)
        case f.StepResumed():
            return replace(step, resume_at=None, deadline=fact.deadline)
        case _:
            return _scored(step, fact) if isinstance(fact, f.Scored) else _in_pass(step, fact)


def _scored(step: Step, fact: f.Scored) -> Step:
    step = _call_done(step, None)
    return replace(step, judging=fact.judging, screening=None, resume_at=None, step_retries=0)


def _of_call(step: Step, fact: _OfCall) -> Step:
    match fact:
        case f.CallSent():
            attempts = step.attempts if fact.ask else fact.attempt
            return replace(step, call=fact, attempts=attempts, deferred=False, awaiting=())
        case f.CallResent():
            call = step.call and step.call.model_copy(update={"at": fact.at})
            return replace(step, call=call, deferred=False, awaiting=())
        case f.CallDeferred():
            return replace(step, deferred=True, awaiting=fact.awaiting)
        case f.CallCharged():
            total = (step.charged or Usage()) + fact.usage
            return replace(step, charged=total if fact.child else None)
        case f.ToolsListed():
            listed = {**step.listed, fact.node: fact.offers}
            return replace(_call_done(step, step.agent), listed=listed)
        case _:
            assert_never(fact)


def _decided(step: Step, verdict: Verdict) -> Step:
    """Any other verdict is the result of the call, which the next fact ends."""
    if verdict.status == "approved":
        return replace(step, call=None, awaiting=(), granted=verdict)
    return replace(step, call=None if verdict.status == "retried" else step.call, awaiting=())


def in_screening(step: Step, fact: OfScreening) -> Step:
    if isinstance(fact, f.ScreeningBegan):
        return replace(step, screening=Screening(fact.screen))
    screening, agent = step.screening, step.agent
    assert screening is not None
    match fact:
        case f.QuestionFailed():
            screening = replace(screening, switches=screening.switches + 1)
            return replace(step, screening=screening, call=None)
        case f.QuestionsRaised():
            screening = Screening(screening.screen, fact.questions)
        case f.QuestionAnswered():
            answers = screening.screen.answers | {screening.questions[0].id: fact.text}
            screen = screening.screen.model_copy(update={"answers": answers})
            screening = Screening(screen, screening.questions[1:])
        case f.ScreeningEnded():
            screening, agent = None, agent and replace(agent, restored=fact.restored)
    return replace(_call_done(step, agent), screening=screening)


def _in_pass(step: Step, fact: _OfPass) -> Step:
    agent = step.agent
    assert agent is not None
    match fact:
        case f.ModelReplied():
            return _call_done(step, _with_reply(agent, fact))
        case f.ToolReturned():
            return _call_done(
                step, _with_result(agent, fact, step.call.node if step.call else None)
            )
        case f.PassScreened():
            return replace(step, agent=_screened(agent, fact))
        case f.ModelSwitched():
            failures = (*agent.failures, fact.failure)
            agent = replace(agent, switches=agent.switches + 1, failures=failures)
            return replace(step, agent=agent, call=None)
        case f.RepairAsked():
            agent = replace(
                agent,
                transcript=(*agent.transcript, UserMessage(parts=(TextPart(text=fact.text),))),
                repairing_from=agent.repairing_from or len(agent.transcript) - 1,
                repairs=agent.repairs + fact.counts,
            )
            return replace(step, agent=agent)
        case _:
            assert_never(fact)


def _screened(agent: Pass, fact: f.PassScreened) -> Pass:
    transcript = agent.transcript[: agent.screened] + fact.messages
    return replace(
        agent,
        instructions=agent.instructions if fact.instructions is None else fact.instructions,
        history=agent.history if fact.history is None else fact.history,
        transcript=transcript,
        screened=len(transcript),
    )


def _paused(step: Step, fact: f.StepPaused) -> Step:
    agent = step.agent
    if agent and agent.failures:
        agent = replace(agent, switches=0, failures=())
    step = replace(step, agent=agent, call=None, awaiting=(), resume_at=fact.until)
    step = replace(step, recall=None, queued=False)
    if fact.scope == "call":
        return replace(step, call_retries=step.call_retries + 1)
    agent = agent and replace(agent, repairs=0)
    retries = step.step_retries + 1
    return replace(step, agent=agent, call_retries=0, step_retries=retries, deadline=None)


def _call_done(step: Step, agent: Pass | None) -> Step:
    done = step.calls_done + 1
    step = replace(step, agent=agent, call=None, calls_done=done, attempts=0, call_retries=0)
    return replace(step, charged=None, granted=None) if step.charged or step.granted else step


def _with_reply(agent: Pass, fact: f.ModelReplied) -> Pass:
    message = fact.reply.message
    # A cut or refused reply stays out of the transcript, so a retry asks afresh.
    whole = fact.reply.stop == "end"
    for node, call in zip(fact.hosted_nodes, fact.reply.hosted_calls, strict=True):
        agent = _after_tool(agent, node, call.output)
    return replace(
        agent,
        citations=(*agent.citations, *fact.reply.citations),
        transcript=(*agent.transcript, message) if whole else agent.transcript,
        open_calls=message.tool_calls if whole else (),
        model_calls=agent.model_calls + 1,
        failures=(),
        held=not fact.reply.schema_withheld,
    )


def _with_result(agent: Pass, fact: f.ToolReturned, node: str | None) -> Pass:
    """Without a node, the server refused the call."""
    call, output = agent.open_calls[0], fact.output or Output()
    text = f"Error ({fact.failure.code}): {fact.failure.message}" if fact.failure else output.raw
    result = ToolMessage(call_id=call.id, name=call.name, text=text, is_error=bool(fact.failure))
    result = result.cut(fact.shown) if fact.shown else result
    if fact.note:
        result = result.model_copy(update={"text": f"[{fact.note}]\n{result.text}"})
    if output.files:
        named = (f"[File for the user: {file.name}, {file.size:,} bytes]" for file in output.files)
        images = (
            ImagePart(media_type=file.content_type, file=file.file)
            for file in output.files
            if file.content_type.startswith("image/")
        )
        text = "\n".join(filter(None, (result.text, *named)))
        result = result.model_copy(update={"text": text, "images": tuple(images)})
    agent = _after_tool(agent, node, output) if node else agent
    return replace(
        agent,
        transcript=(*agent.transcript, result),
        open_calls=agent.open_calls[1:],
        restored=None,
    )


def _after_tool(agent: Pass, node: str, output: Output) -> Pass:
    return replace(
        agent,
        tool_calls={**agent.tool_calls, node: agent.tool_calls.get(node, 0) + 1},
        files=(*agent.files, *output.files),
        citations=(*agent.citations, *output.citations),
    )
