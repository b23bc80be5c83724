"""Tell the person in a channel that their message got no answer. The cause is not for them."""

from sabar.contracts.channels import SendNotice
from sabar.engine.machine.channels import destination_of
from sabar.engine.machine.state import RunState
from sabar.engine.machine.writes import names_of, writes_of
from sabar.runtime.storage.channel_tasks import ChannelTasks


async def announce_failure(tasks: ChannelTasks, state: RunState) -> None:
    if state.status != "failed" or not (to := destination_of(state)):
        return
    assert state.origin is not None
    writes, lines = writes_of(state), ["Sorry, something went wrong, and I could not answer."]
    if names := names_of(writes, "done"):
        lines.append(f"Already done: {names}")
    if names := names_of(writes, "unknown"):
        lines.append(f"May have been done: {names}")
    notice, id_ = SendNotice(to=to, text="\n".join(lines)), f"{state.run}-failed-{state.retries}"
    await tasks.add(state.org, id_, notice, run=state.run, traceparent=state.origin.traceparent)
