"""Export the spans of a run and of its agents, which can outlast any process.

Their ids follow from the run's state. So any replica can name one as a call's parent, and the
replica that commits its end exports it.
"""

import hashlib
import time

from opentelemetry.trace import Tracer

from sabar.engine.machine.state import RunState, Step
from sabar.runtime.observability.telemetry import export_span, is_sampled


def traceparent_of(state: RunState, step: Step | None = None) -> str | None:
    """The span of the step's agent, or else of the run. A retry has spans of its own."""
    if state.origin is None:
        return None
    root = state.origin.traceparent
    if not is_sampled(root):
        return root
    place = (
        state.run,
        state.retries,
        *((step.id, step.step_retries) if step and step.agent else ()),
    )
    span = hashlib.sha256(repr(place).encode()).hexdigest()[:16]
    return f"00-{state.origin.trace_id}-{span}-{root[-2:]}"


def export_ended(tracer: Tracer, before: RunState, state: RunState) -> None:
    origin = state.origin
    if origin is None or not is_sampled(origin.traceparent):
        return
    about = {"sabar.run.id": state.run, "sabar.org": state.org}
    if origin.turn:
        about["gen_ai.conversation.id"] = origin.turn.conversation
    began = state.retried_at or state.started_at or time.time()
    going_on = {traceparent_of(state, step) for step in state.running}
    for step in before.running:
        if step.agent and (own := traceparent_of(before, step)) not in going_on:
            agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": step.node}
            export_span(
                tracer,
                f"invoke_agent {step.node}",
                about | agent | {"sabar.step": step.id},
                began=max(step.began_at, began),
                parent=traceparent_of(before),
                own=own,
                failure=state.failure if step.id in state.open else None,
            )
    if state.ended and (not before.ended or before.retries != state.retries):
        run = {"gen_ai.operation.name": "invoke_workflow", "gen_ai.workflow.name": origin.workflow}
        export_span(
            tracer,
            f"invoke_workflow {origin.workflow}",
            about | run | {"sabar.run.status": state.status},
            began=began,
            parent=origin.traceparent,
            own=traceparent_of(state),
            failure=state.failure,
        )
