"""Answer with a run. A large one is sent value by value, as twenty outputs may be one in memory."""

import time
from collections.abc import AsyncIterator

from fastapi import Response
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from sabar.contracts.runs import Run
from sabar.engine.machine.sizes import rough_size
from sabar.runtime.hosting.pacing import rest_after
from sabar_api.translation import reader, translated

_LARGE = 4 * 1024 * 1024
_PIECE = 256 * 1024
_JSON = "application/json"


def run_response(run: Run, status: int = 200) -> Response:
    run = translated(run, reader.get())
    if sum(len(each.raw) for each in run.outputs.values()) + rough_size(run.state, _LARGE) < _LARGE:
        return Response(run.model_dump_json(by_alias=True), status, media_type=_JSON)
    return StreamingResponse(_pieces(run), status, media_type=_JSON)


async def _pieces(run: Run) -> AsyncIterator[bytes]:
    yield to_json(run, exclude={"outputs", "state"})[:-1]
    for name, entries in (("outputs", run.outputs), ("state", run.state)):
        yield b',"%s":{' % name.encode()
        for index, (key, value) in enumerate(entries.items()):
            yield b"%s%s:" % (b"," if index else b"", to_json(key))
            began = time.monotonic()
            content = to_json(value, inf_nan_mode="null")
            await rest_after(time.monotonic() - began)  # A fast reader would never make it wait.
            for start in range(0, len(content), _PIECE):
                yield content[start : start + _PIECE]
        yield b"}"
    yield b"}"
