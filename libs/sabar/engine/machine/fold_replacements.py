"""Fold the fact at which a replacement takes over from the log that it has copied."""

from sabar.contracts import facts as f
from sabar.contracts.replacements import CarriedStep
from sabar.contracts.transcript import Usage
from sabar.engine.machine.calls import ChildRunCall
from sabar.engine.machine.records import replace
from sabar.engine.machine.state import Pass, RunState, Step, Tries


def inherited(state: RunState, fact: f.RunInherited) -> RunState:
    """Queue the run, with no call open. What the failed run used stays on its own account."""
    steps, writes = state.steps, state.writes.open
    for each in fact.steps:
        steps = steps.insert(each.step, _carried(steps[each.step], each))
        writes = writes.discard(each.step) if each.new_call else writes
    return replace(
        state,
        status="queued",
        pause=None,
        steps=steps,
        writes=replace(state.writes, open=writes),
        usage=Usage(),
    )


def _carried(step: Step, how: CarriedStep) -> Step:
    # A child's attempts count its retries, and a call that was only cut off asks for none.
    attempts = step.tries.attempts - isinstance(step.call, ChildRunCall)
    approval = None if how.changed else step.tries.approval
    tries = Tries(step.tries.call_number, attempts=attempts, approval=approval)
    work = None if how.restarts else step.work
    return replace(
        step,
        status="running",
        work=_continued(work, how) if isinstance(work, Pass) else work,
        listed={node: step.listed[node] for node in how.listed},
        tries=Tries(tries.call_number + 1) if how.new_call else tries,
        step_retries=0,
        screening=None,
        call=None,
        hold=None,
        resume_at=None,
        deadline=None,
    )


def _continued(agent: Pass, how: CarriedStep) -> Pass:
    transcript = agent.transcript[: how.messages]
    return replace(
        agent,
        transcript=transcript,
        screened=min(agent.screened, len(transcript)),
        repairing_from=agent.repairing_from if len(transcript) == len(agent.transcript) else None,
        restored=None if how.changed else agent.restored,
        outdated=True,
        model_calls=0,
        repairs=0,
        switches=0,
        failures=(),
    )
