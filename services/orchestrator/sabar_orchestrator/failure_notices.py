"""Tell the person in a channel that their message got no answer. The cause is not for them."""

from sabar.contracts.channels import SendNotice
from sabar.contracts.messages import Origin
from sabar.engine.machine.channels import FAILED
from sabar.engine.machine.state import RunState
from sabar.engine.machine.writes import names_of, writes_of
from sabar.runtime.storage.channel_tasks import ChannelTasks
from sabar.runtime.storage.summaries import new_run_id

_STOPPED = "I was stopped before I could answer."
_SHARED_SECONDS = 600


async def announce_failure(tasks: ChannelTasks, state: RunState, origin: Origin | None) -> None:
    """Leave a notice for a run that has failed or been cancelled."""
    if state.status == "succeeded" or not origin or origin.ancestors or not (to := origin.reply_to):
        return
    writes, lines = writes_of(state), [FAILED if state.status == "failed" else _STOPPED]
    if names := names_of(writes, "done"):
        lines.append(f"Already done: {names}")
    if names := names_of(writes, "unknown"):
        lines.append(f"May have been done: {names}")
    id_ = f"{state.run}-failed-{state.retries}"
    if state.origin is None:  # Clearing a flood of waiting messages must not send one back.
        period = int((state.ended_at or 0) / _SHARED_SECONDS)
        id_ = new_run_id(state.org, "unread", origin.thread or state.run, str(period))
    notice = SendNotice(to=to, text="\n".join(lines))
    await tasks.add(state.org, id_, notice, run=state.run, traceparent=origin.traceparent)
