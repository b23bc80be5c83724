"""Show a run's state to callers: its result, its outputs and what it awaits."""

from datetime import UTC, datetime

from sabar.contracts import facts as f
from sabar.contracts.base import Json
from sabar.contracts.messages import RunAnswered
from sabar.contracts.runs import (
    AwaitedCall,
    Post,
    Run,
    RunError,
    RunResult,
    RunSummary,
    Write,
)
from sabar.contracts.values import FileRef, Output
from sabar.engine.machine.calls import FunctionCall
from sabar.engine.machine.state import Context, Frame, RunState, Step
from sabar.engine.machine.writes import writes_of

_UNCHANGING = {"id", "workflow", "version", "trace_id", "conversation", "parent", "created_at"}
_UNCHANGING |= {"forked_from", "evaluation", "tags", "input_start", "sender", "replaces"}


def as_datetime(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC)


def final_context(state: RunState) -> Context:
    """What the steps outside any split or loop have left, merged in declared order."""
    steps = state.steps.values()
    return Context.merged([step.context for step in steps if step.ports and step.frame == f.TOP])


def reply_of(state: RunState) -> Output | None:
    return final_context(state).last if state.status == "succeeded" else None


def partial_reply_of(state: RunState) -> str | None:
    return state.partial_reply.text if state.partial_reply else None


def writes_left_by(state: RunState) -> tuple[Write, ...]:
    """List the writes that the caller would not otherwise hear of.

    That is when the run or an agent failed, or a chat got no answer.
    """
    if not (state.ended and state.writes):
        return ()
    reply, origin = reply_of(state) or Output(), state.origin
    is_chat = bool(origin and (origin.turn or origin.history is not None))
    is_silent = is_chat and not (reply.raw.strip() or reply.files)
    untold = state.status != "succeeded" or state.writes.before_agent_failure or is_silent
    return writes_of(state) if untold else ()


def result_of(state: RunState) -> RunResult:
    last = reply_of(state)
    return RunResult(
        run_id=state.run,
        status=state.status,
        last_output=last.raw if last else None,
        last_output_parsed=last.parsed if last else None,
        error=RunError.of(state.failure),
        files=_files(state),
        citations=last.citations if last else (),
        writes=writes_left_by(state),
    )


def output_of(state: RunState) -> Output:
    """What a child run gives its parent."""
    return (final_context(state).last or Output()).model_copy(update={"files": _files(state)})


def _files(state: RunState) -> tuple[FileRef, ...]:
    return tuple(sorted(state.files.values(), key=lambda file: (file.name, file.file)))


def awaited_by(state: RunState) -> tuple[AwaitedCall, ...]:
    """List what the run and its children await from people and from the API's caller."""
    return tuple(each for step in state.running for each in _awaited(state.run, step))


def _awaited(run: str, step: Step) -> tuple[AwaitedCall, ...]:
    call = step.call
    if not isinstance(call, FunctionCall):
        return step.awaiting
    about: dict[str, Json] = {"tool": call.node, "arguments": call.action.arguments}
    return (AwaitedCall(run_id=run, call=call.id, step=step.id, **about),)


def posts_of(state: RunState) -> tuple[Post, ...]:
    """List the run's posts to the chat, but for a last one that is also its answer."""
    posts = tuple(state.posts)[::-1]
    last = posts[-1] if posts and posts[-1].role == "assistant" else None
    return posts[:-1] if last and last.text == result_of(state).last_output else posts


def answer_of(state: RunState) -> RunAnswered:
    result = result_of(state) if state.ended else None
    asks = state.awaits_outside
    paused = asks and state.pause_cause is not None
    return RunAnswered(result=result, response=state.response, asks=asks, paused=paused)


def view_of(state: RunState, summary: RunSummary) -> Run:
    """Build the API's view of a run. The summary may lag, so it gives only what never changes."""
    context = final_context(state)
    top = state.frames.get(f.TOP) or Frame()
    order = {state.steps[step].node: state.steps[step].rank for step in top.steps}
    outputs = sorted(top.outputs.items(), key=lambda pair: (order.get(pair[0], ()), pair[0]))
    return Run(
        **summary.model_dump(include=_UNCHANGING),
        status=state.shown_status,
        replaced_by=state.replaced_by,
        error=RunError.of(state.failure),
        usage=state.usage,
        ended_at=as_datetime(state.ended_at) if state.ended_at else None,
        outputs={node: output for node, output in outputs if output},
        state=context.values,
        last_output=context.last.raw if context.last else None,
        last_output_parsed=context.last.parsed if context.last else None,
        files=_files(state),
        citations=context.last.citations if context.last else (),
        awaiting=awaited_by(state),
        awaited_connections=tuple(state.held_since),
        posts=posts_of(state),
        writes=writes_left_by(state),
        partial_reply=partial_reply_of(state),
        response=state.response,
        paused=state.pause_cause,
    )
