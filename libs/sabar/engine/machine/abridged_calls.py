"""Leave out of a pass's calls what it has sent before, and what the log gives more cheaply."""

from sabar.contracts.messages import Abridgement, CallModel, Command, RunAction
from sabar.engine.agent.fingerprints import digest_of, fingerprints, of_transcript, size_of
from sabar.engine.machine.calls import ModelCall, WorkerCall
from sabar.engine.machine.state import Pass, RunState, Step

SMALL_BYTES = 8 * 1024
"""A smaller request costs less to send whole than a gateway's read of the log."""
MOST_CARRIED_BYTES = 128 * 1024
"""Well under the size from which a message goes through GridFS."""


def abridged(command: Command, state: RunState, step: Step) -> Command:
    """A model call that is sent again stays whole, as a gateway may have failed to restore it."""
    if isinstance(command, CallModel) and isinstance(step.call, ModelCall) and not command.resent:
        return _model_call(command, state, step)
    if isinstance(command, RunAction) and isinstance(step.call, WorkerCall) and step.agent:
        return command.model_copy(update={"for_model": True})
    return command


def _model_call(command: CallModel, state: RunState, step: Step) -> CallModel:
    request, agent = command.request, step.agent
    assert agent is not None
    assert state.started_at is not None
    said, tools = of_transcript(request.instructions, request.messages), fingerprints(request.tools)
    if (size := size_of(said) + size_of(tools)) <= SMALL_BYTES:
        return command
    # Counted in `said`, where the instructions come first.
    omitted = _sent_before(agent)
    if size_of(said[omitted:]) > MOST_CARRIED_BYTES:
        omitted = len(said)
    abridgement = Abridgement(
        run_started_at=state.started_at,
        size=size,
        omitted=omitted,
        transcript=digest_of(said),
        tools=digest_of(tools) if tools else None,
    )
    rest = {"instructions": "", "messages": request.messages[omitted - 1 :]} if omitted else {}
    request = request.model_copy(update={"tools": (), **rest})
    return command.model_copy(
        update={"kind": "call_model_abridged", "request": request, "abridgement": abridgement}
    )


def _sent_before(agent: Pass) -> int:
    """Count the instructions and the messages that led to the pass's last reply, if it has one."""
    places = reversed(range(len(agent.transcript)))
    reply = next((at for at in places if agent.transcript[at].role == "assistant"), None)
    return 0 if reply is None else 1 + len(agent.history) + reply
