"""Send a file a piece at a time."""

from collections.abc import AsyncIterable, Mapping

from starlette.responses import StreamingResponse


def streamed(
    pieces: AsyncIterable[bytes],
    size: int,
    headers: Mapping[str, str],
    status: int = 200,
    media_type: str | None = None,
) -> StreamingResponse:
    """It states its length, so a client can tell when a failure cuts it short."""
    return StreamingResponse(pieces, status, {**headers, "content-length": str(size)}, media_type)
