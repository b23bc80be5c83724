"""Tell which pause a run waits out. Its log may not say yet, or may still say so after a resume."""

from sabar.contracts.pauses import PauseCause
from sabar.contracts.runs import RunSummary
from sabar.engine.machine.state import RunState
from sabar.runtime.storage.pauses import Pauses, pausing_workflows
from sabar.runtime.storage.summaries import Summaries


async def pause_cause_of(
    pauses: Pauses, summaries: Summaries, summary: RunSummary, state: RunState
) -> PauseCause | None:
    known = await pauses.of(state.org)
    if state.ended or not known.records:
        return None
    if summary.version is not None and known.first_paused((summary.workflow,)):
        return "workflow"
    origin = state.origin
    if origin is None and summary.parent:
        start = await summaries.stored_start(state.org, state.run)
        origin = start.origin if start else None
    if origin and known.first_paused(pausing_workflows(origin)):
        return "parent"
    return "child" if state.pause_cause == "child" else None
