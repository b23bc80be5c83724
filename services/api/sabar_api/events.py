"""A run's events as server-sent events. They come from the log, so any replica can resume them."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Annotated

from fastapi import Header
from sse_starlette import EventSourceResponse, ServerSentEvent

from sabar.contracts.runs import RunEvent, TextEvent
from sabar.runtime.hosting.shutdown import Shutdown
from sabar.runtime.runs.watcher import Logged, RunWatcher
from sabar_api.routing import Caller, api_router
from sabar_api.translation import reader, translated
from sabar_api.wiring import TheShutdown, TheSummaries, TheWatchers

router = api_router("runs")


@router.get(
    "/runs/{run_id}/events",
    response_class=EventSourceResponse,
    status_code=200,
    responses={200: {"model": RunEvent | TextEvent, "content": {"text/event-stream": {}}}},
)
async def stream_events(
    shutdown: TheShutdown,
    summaries: TheSummaries,
    watchers: TheWatchers,
    caller: Caller,
    run_id: str,
    last_event_id: Annotated[str, Header(pattern=r"^([0-9]{1,9}\.[0-9]{1,9})?$")] = "",
) -> EventSourceResponse:
    """Stream every event so far, then new ones until the run ends. A model's text is `text`."""
    await summaries.get(caller.org, run_id)
    seq, _, index = (last_event_id or "0.0").partition(".")
    watcher = watchers.open(caller.org, run_id, (int(seq), int(index)))
    return EventSourceResponse(_events(shutdown, watcher))


async def _events(shutdown: Shutdown, watcher: RunWatcher) -> AsyncIterator[ServerSentEvent]:
    async with aclosing(watcher.watch(shutdown.begun)) as watched:
        async for each in watched:
            if isinstance(each, Logged):
                (seq, index), event = each
                data = translated(event, reader.get()).model_dump_json(exclude_none=True)
                yield ServerSentEvent(data, event=event.type, id=f"{seq}.{index}")
            else:
                yield ServerSentEvent(each.model_dump_json(), event=each.type)
