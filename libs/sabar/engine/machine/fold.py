"""Fold facts into a run's state."""

from collections.abc import Iterable
from functools import reduce

from sabar.contracts import facts as f
from sabar.contracts.documents import READ_DOCUMENT
from sabar.contracts.runs import Post, RunStatus, StepStatus
from sabar.contracts.values import Output
from sabar.contracts.workflow import DEFAULT_PORT
from sabar.engine.forks.edits import apply_edits
from sabar.engine.machine import fold_frames, fold_replacements
from sabar.engine.machine.calls import qualified_name
from sabar.engine.machine.fold_pauses import PauseFact, apply_pause_fact
from sabar.engine.machine.fold_steps import ProgressFact, apply_to_step
from sabar.engine.machine.records import replace
from sabar.engine.machine.state import BoundInput, Context, Frame, Pass, RunState, Step
from sabar.engine.machine.writes import NotWritten, with_writes


def fold(state: RunState, facts: Iterable[f.Fact]) -> RunState:
    return reduce(apply, facts, state)


def apply(state: RunState, fact: f.Fact) -> RunState:
    match fact:
        case f.RunStarted():
            return apply_edits(_run_started(state, fact), fact.origin.trigger)
        case f.RunEnded():
            state = RunState(state.org, state.run) if fact.erased else state
            state = (
                replace(state, partial_reply=fact.partial_reply) if fact.partial_reply else state
            )
            return replace(
                state, status=fact.status, failure=fact.failure, ended_at=fact.at, pause=None
            )
        case f.RunRetried() | f.RunReplaced() | f.RunInherited():
            return _after_failure(state, fact)
        case f.StepStarted():
            return apply_edits(_step_started(state, fact), fact.step)
        case f.StepSkipped():
            return _step_skipped(state, fact)
        case f.StepEnded():
            state = _with_failed_pass(with_writes(state, state.steps[fact.step], fact), fact)
            return _step_ended(state, fact) if fact.ports else _step_failed(state, fact)
        case f.FrameOpened():
            return fold_frames.open_frame(state, fact)
        case f.FrameClosed():
            return fold_frames.close_frame(state, fact)
        case f.CallAnswered() | f.Posted() | f.MessageReceived():
            return _with_message(state, fact)
        case _:
            return (
                apply_pause_fact(state, fact)
                if isinstance(fact, PauseFact)
                else _progressed(state, fact)
            )


def _after_failure(
    state: RunState, fact: f.RunRetried | f.RunReplaced | f.RunInherited
) -> RunState:
    if isinstance(fact, f.RunReplaced):
        return replace(state, replaced_by=fact.by)
    if isinstance(fact, f.RunInherited):
        return fold_replacements.inherited(state, fact)
    return replace(_run_retried(state), deadline=fact.deadline, retried_at=fact.at)


def _with_message(state: RunState, fact: f.CallAnswered | f.Posted | f.MessageReceived) -> RunState:
    if isinstance(fact, f.MessageReceived):
        assert state.origin is not None
        event, message = state.origin.event | fact.message.changes, fact.message
        known: dict[str, object] = {"event": event, "speaker": message.speaker}
        known["actor"] = message.actor
        if state.origin.reply_to and message.speaker and (language := message.speaker.language):
            known["reply_to"] = state.origin.reply_to.model_copy(update={"language": language})
        return replace(state, origin=state.origin.model_copy(update=known | {"incoming": None}))
    if isinstance(fact, f.CallAnswered):
        return replace(state, answers=state.answers.insert(fact.call, fact.signal))
    post = Post(step=fact.step, role=fact.role, text=fact.text)
    return replace(state, posts=state.posts.push_front(post))


def _progressed(state: RunState, fact: ProgressFact) -> RunState:
    step, usage = apply_to_step(state.steps[fact.step], fact), state.usage
    if isinstance(fact, f.ModelReplied):
        usage += fact.reply.usage
        state = _with_files(state, *(call.output for call in fact.reply.hosted_calls))
    elif isinstance(fact, f.CallCharged):
        usage += fact.usage
    elif isinstance(fact, f.ToolReturned):
        state = _with_files(state, fact.output)
    elif isinstance(fact, f.PassStarted) and fact.memory and fact.memory.memory:
        state = replace(state, memories=state.memories.insert(fact.memory.memory, step.id))
    if isinstance(fact, f.CallSent | NotWritten | f.ToolReturned | f.StepPaused):
        state = with_writes(state, step, fact)
    if step.agent and state.origin and state.origin.trial:
        state = replace(state, tools_used=state.tools_used.union(tools_in(fact)))
    return replace(state, steps=state.steps.insert(step.id, step), usage=usage)


def _with_failed_pass(state: RunState, fact: f.StepEnded) -> RunState:
    """Keep a failed pass whose step is closing, so that its memory can still be told of it."""
    step = state.steps[fact.step]
    if not (fact.failure and (fact.ports or fact.contained) and step.agent and step.agent.memory):
        return state
    kept = replace(step, work=replace(step.agent, history=()), context=Context())
    return replace(state, failed_passes=state.failed_passes.push_front(kept))


def tools_in(fact: f.StepFact) -> tuple[str, ...]:
    """Name the tools whose use a fact records."""
    if isinstance(fact, f.CallSent) and fact.action and fact.action.type != READ_DOCUMENT:
        return (qualified_name(fact.node, fact.action.offer),)
    return fact.hosted_nodes if isinstance(fact, f.ModelReplied) else ()


def _with_files(state: RunState, *outputs: Output | None) -> RunState:
    made = {file.file: file for output in outputs if output for file in output.files}
    return replace(state, files=state.files.update(made)) if made else state


def _run_started(state: RunState, fact: f.RunStarted) -> RunState:
    trigger = fact.origin.trigger
    output = Output.of(fact.origin.event.get("body"))
    context, trial = Context(last=output), fact.origin.trial
    if trial and trial.input is not None:
        context = Context(last=Output.of(trial.input), input=BoundInput((), trial.input, True))
    step = Step(trigger, trigger, (), f.TOP, "succeeded", context, (DEFAULT_PORT,))
    top = Frame(steps=(trigger,))
    if fact.origin.incoming:  # The trigger's step ends once its message is complete.
        step, top = (
            replace(step, status="running", ports=(), began_at=fact.at),
            replace(top, open=1),
        )
    return replace(
        state,
        open=(trigger,) if fact.origin.incoming else (),
        status="running",
        origin=fact.origin,
        started_at=fact.at,
        deadline=fact.origin.deadline,
        tools_used=fact.origin.fork.tools_used if fact.origin.fork else frozenset(),
        steps=state.steps.insert(trigger, step),
        frames=state.frames.insert(
            f.TOP, replace(top, outputs=top.outputs.insert(trigger, output))
        ),
    )


def _run_retried(state: RunState) -> RunState:
    steps = state.steps
    for step in (state.steps[step_id] for step_id in state.open):
        if step.tries.outage:
            step = replace(step, tries=replace(step.tries, outage=None))
            steps = steps.insert(step.id, step)
        if step.status == "failed":
            work, tries = step.work, replace(step.tries, retries=0)
            if isinstance(work, Pass):
                work = replace(work, model_calls=0, repairs=0, switches=0, failures=())
            fresh = replace(step, status="running", work=work, tries=tries, step_retries=0)
            steps = steps.insert(step.id, fresh)
    status: RunStatus = "running" if state.origin else "queued"
    retries = state.retries + 1
    return replace(state, status=status, steps=steps, failure=None, ended_at=None, retries=retries)


def _step_started(state: RunState, fact: f.StepStarted) -> RunState:
    frame = state.frames[fact.frame]
    context = Context.merged(fold_frames.source_contexts(state, fact.frame, fact.sources))
    rank = (*frame.rank, fact.rank)
    step = Step(
        fact.step,
        fact.node,
        rank,
        fact.frame,
        "running",
        context,
        deadline=fact.deadline,
        began_at=fact.at,
    )
    frame = replace(frame, steps=(*frame.steps, step.id), open=frame.open + 1)
    return replace(
        state,
        steps=state.steps.insert(step.id, step),
        frames=state.frames.insert(fact.frame, frame),
        open=(*state.open, step.id),
        step_count=state.step_count + 1,
    )


def _step_skipped(state: RunState, fact: f.StepSkipped) -> RunState:
    step = Step(fact.step, fact.node, (), fact.frame, "skipped", Context())
    frame = state.frames[fact.frame]
    outputs = frame.outputs.insert(step.node, None)
    frame = replace(frame, steps=(*frame.steps, step.id), outputs=outputs)
    return replace(
        state,
        steps=state.steps.insert(step.id, step),
        frames=state.frames.insert(fact.frame, frame),
        step_count=state.step_count + 1,
    )


def _step_ended(state: RunState, fact: f.StepEnded) -> RunState:
    step = state.steps[fact.step]
    before, rank = step.context, step.rank
    written = before.written
    if step.repetition:
        written = Context.merged([before, step.repetition.gathered]).written
    if fact.values:
        written = {**written, **{name: (rank, value) for name, value in fact.values.items()}}
    output = fact.output or before.last or Output()
    given = before.input
    if fact.rebinds:
        keeps = fact.keeps_attachments and (not given or given.keeps_attachments)
        given = BoundInput(rank, output.value, keeps)
    context = before if fact.aside else Context(rank, output, written, given)
    status: StepStatus = "failed" if fact.failure else "succeeded"
    ended = Step(step.id, step.node, rank, step.frame, status, context, fact.ports, step.repetition)
    frame = state.frames[step.frame]
    # The step that answers in a channel is the trigger's second, whose output stays the message.
    is_second = fact.aside and step.frame == f.TOP and step.id != step.node
    outputs = frame.outputs if is_second else frame.outputs.insert(step.node, output)
    frame = replace(frame, outputs=outputs, open=frame.open - 1)
    state = _with_files(_with_closed_step(state, ended, frame), fact.output)
    return replace(state, response=fact.response) if fact.response and not state.response else state


def _step_failed(state: RunState, fact: f.StepEnded) -> RunState:
    """Fold a failure that takes no port: it fails the step's frame, or the run."""
    assert fact.failure is not None
    step = replace(state.steps[fact.step], status="failed", call=None, hold=None, resume_at=None)
    if not fact.contained:
        return replace(state, steps=state.steps.insert(step.id, step))
    frame = state.frames[step.frame]
    # Of two branches that fail, the first declared is reported, whichever failed first.
    first = frame.failure is None or step.rank < frame.failure[0]
    failure = (step.rank, fact.failure) if first else frame.failure
    return _with_closed_step(state, step, replace(frame, open=frame.open - 1, failure=failure))


def _with_closed_step(state: RunState, step: Step, frame: Frame) -> RunState:
    place = state.open.index(step.id)
    return replace(
        state,
        steps=state.steps.insert(step.id, step),
        frames=state.frames.insert(step.frame, frame),
        open=state.open[:place] + state.open[place + 1 :],
    )
