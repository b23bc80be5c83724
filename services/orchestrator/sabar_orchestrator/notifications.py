"""Tell whoever waits for a run that it has moved on, and count its end. A hint may be lost."""

import structlog

from sabar.contracts import messages as m
from sabar.contracts import subjects
from sabar.engine.machine.state import RunState
from sabar.engine.machine.views import answer_of
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.observability.metrics import count_end
from sabar.runtime.storage.run_log import Head

log = structlog.get_logger()

_HINTED_CHARS = 32 * 1024
_ADVANCED = m.RunAdvanced()


async def announce(bus: Bus, before: RunState, head: Head, origin: m.Origin | None) -> None:
    state = head.state
    if state.ended or state.awaits_outside or (state.response and not before.response):
        await bus.hint(subjects.answered(state.run), _if_small(answer_of(state)))
    else:
        bus.hint_soon(subjects.advanced(state.run), _ADVANCED)
    if not state.ended:
        return
    if any(state.steps[step].call for step in state.open):
        stopped = m.RunStopped(org=state.org, run=state.run, seq=head.seq)
        await bus.hint(subjects.STOPPED, stopped)
    if not before.ended or before.retries != state.retries:
        began = state.retried_at or state.started_at
        seconds = state.ended_at - began if began and state.ended_at else None
        count_end(state.org, origin.workflow if origin else "", state.status, seconds)
        log.info(
            "run ended",
            run_id=state.run,
            trace_id=origin and origin.trace_id,
            workflow=origin and origin.workflow,
            status=state.status,
            code=state.failure and state.failure.code,
        )


def _if_small(answer: m.RunAnswered) -> m.RunAnswered:
    result = (answer.result and answer.result.last_output) or ""
    response = answer.response.model_dump_json() if answer.response else ""
    return answer if len(result) + len(response) < _HINTED_CHARS else m.RunAnswered()
