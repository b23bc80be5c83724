"""Fold the facts that change one step and no other."""

from typing import assert_never

from sabar.contracts import facts as f
from sabar.contracts.transcript import ImagePart, TextPart, ToolMessage, UserMessage
from sabar.contracts.values import Output
from sabar.engine.machine import fold_documents
from sabar.engine.machine.fold_calls import CallFact, apply_call_fact, call_done
from sabar.engine.machine.records import replace
from sabar.engine.machine.state import (
    HistoryWait,
    Hold,
    OutageWait,
    Pass,
    Repetition,
    Screening,
    Step,
    Timer,
    Work,
)

_PassFact = (
    f.ModelReplied
    | f.ModelSwitched
    | f.RepairAsked
    | f.ToolReturned
    | f.PassScreened
    | f.PassRevised
    | f.DocumentsFound
    | f.DocumentRead
)
_ScreeningFact = (
    f.ScreeningBegan | f.QuestionsRaised | f.QuestionAnswered | f.QuestionFailed | f.ScreeningEnded
)
_WorkFact = (
    f.RepetitionBegan
    | f.HistoryAsked
    | f.ToolsListed
    | f.PassStarted
    | f.Scored
    | f.VoiceNoteAdvanced
)
_SleepFact = f.StepPaused | f.StepSlept | f.StepHeld | f.StepResumed
ProgressFact = CallFact | _PassFact | _ScreeningFact | _WorkFact | _SleepFact

_MORE_PAGES = "[These are the first pages only. There may be more items.]"


def apply_to_step(step: Step, fact: ProgressFact) -> Step:
    if isinstance(fact, CallFact):
        return apply_call_fact(step, fact)
    if isinstance(fact, _PassFact):
        return _apply_pass_fact(step, fact)
    if isinstance(fact, _WorkFact):
        return _apply_work_fact(step, fact)
    if isinstance(fact, _SleepFact):
        return _apply_sleep_fact(step, fact)
    return _apply_screening_fact(step, fact)


def _apply_work_fact(step: Step, fact: _WorkFact) -> Step:
    match fact:
        case f.RepetitionBegan():
            return replace(step, work=Repetition(fact.items))
        case f.HistoryAsked():
            deadline = fact.deadline if fact.queued else step.deadline
            return replace(step, work=HistoryWait(fact.recall, fact.queued), deadline=deadline)
        case f.ToolsListed():
            listed = {**step.listed, fact.node: fact.offers}
            return replace(call_done(step, step.work), listed=listed)
        case f.PassStarted():
            agent = Pass(
                fact.instructions,
                fact.history,
                (fact.message,),
                fact.memory,
                masks=fact.masks,
                guards=fact.guards,
            )
            return replace(step, work=fold_documents.with_first_documents(agent))
        case f.VoiceNoteAdvanced():
            return call_done(step, fact.note)
        case f.Scored():
            step = replace(call_done(step, None), judging=fact.judging)
            return replace(step, screening=None, hold=None, resume_at=None, step_retries=0)
        case _:
            assert_never(fact)


def _apply_sleep_fact(step: Step, fact: _SleepFact) -> Step:
    match fact:
        case f.StepPaused():
            return _paused(step, fact)
        case f.StepSlept():
            work = Timer(fact.until) if fact.reason == "timer" else step.work
            return replace(step, work=work, call=None, resume_at=fact.until)
        case f.StepHeld():
            return _held(step, fact)
        case f.StepResumed():
            return replace(step, hold=None, resume_at=None, deadline=fact.deadline)
        case _:
            assert_never(fact)


def _apply_screening_fact(step: Step, fact: _ScreeningFact) -> Step:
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
        case _:
            assert_never(fact)
    return replace(call_done(step, agent), screening=screening)


def _apply_pass_fact(step: Step, fact: _PassFact) -> Step:
    agent = step.agent
    assert agent is not None
    match fact:
        case f.ModelReplied():
            return call_done(step, _with_reply(agent, fact))
        case f.ToolReturned():
            return call_done(step, _with_result(agent, fact, step.call.node if step.call else None))
        case f.PassScreened():
            return replace(step, work=_screened(agent, fact))
        case f.PassRevised():
            revised = agent.revised or fact.instructions != agent.instructions
            agent = replace(agent, instructions=fact.instructions, outdated=False, revised=revised)
            return replace(step, work=agent)
        case f.DocumentsFound():
            return replace(step, work=fold_documents.with_found(agent, fact))
        case f.DocumentRead():
            return call_done(step, fold_documents.with_read(agent, fact))
        case f.ModelSwitched():
            failures = (*agent.failures, fact.failure)
            agent = replace(agent, switches=agent.switches + 1, failures=failures)
            return replace(step, work=agent, call=None)
        case f.RepairAsked():
            agent = replace(
                agent,
                transcript=(*agent.transcript, UserMessage(parts=(TextPart(text=fact.text),))),
                repairing_from=agent.repairing_from or len(agent.transcript) - 1,
                repairs=agent.repairs + fact.counts,
            )
            return replace(step, work=agent)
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
        revised=agent.revised and fact.instructions is None,
    )


def _from_first_model(work: Work | None) -> Work | None:
    if isinstance(work, Pass) and work.failures:
        return replace(work, switches=0, failures=())
    return work


def _held(step: Step, fact: f.StepHeld) -> Step:
    assert step.call is not None
    hold, tries = Hold(fact.awaiting, step.call.sent_at, fact.turns), step.tries
    if trouble := fact.failure.trouble:
        wait = tries.outage or OutageWait(fact.at)
        if sent_at := trouble.sent_at:
            failed_at = wait.failed_at if trouble.limited else sent_at
            wait = OutageWait(wait.since, failed_at, sent_at)
        tries = replace(tries, outage=wait)
        if step.screening:  # Its judge's first model may be back before the last.
            step = replace(step, screening=replace(step.screening, switches=0))
    work = _from_first_model(step.work)
    return replace(step, work=work, call=None, hold=hold, tries=tries, resume_at=fact.until)


def _paused(step: Step, fact: f.StepPaused) -> Step:
    work = None if isinstance(step.work, HistoryWait) else _from_first_model(step.work)
    step = replace(step, work=work, call=None, hold=None, resume_at=fact.until)
    if fact.scope == "call":
        return replace(step, tries=replace(step.tries, retries=step.tries.retries + 1))
    work = replace(work, repairs=0) if isinstance(work, Pass) else work
    tries = replace(step.tries, retries=0)
    return replace(step, work=work, tries=tries, step_retries=step.step_retries + 1, deadline=None)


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
        schema_enforced=not fact.reply.schema_withheld,
    )


def _with_result(agent: Pass, fact: f.ToolReturned, node: str | None) -> Pass:
    """Add a tool's result to the transcript. `node` is None if the call was refused."""
    call, output = agent.open_calls[0], fact.output or Output()
    text = f"Error ({fact.failure.code}): {fact.failure.message}" if fact.failure else output.raw
    result = ToolMessage(call_id=call.id, name=call.name, text=text, is_error=bool(fact.failure))
    result = result.cut(fact.shown) if fact.shown else result
    if output.paging and output.paging.more:
        result = result.model_copy(update={"text": f"{result.text}\n{_MORE_PAGES}"})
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
