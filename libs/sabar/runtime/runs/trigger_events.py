"""Turn a push or poll trigger's `Event` into a run's event, and store the files that it names."""

from dataclasses import dataclass, replace

from pydantic_core import PydanticSerializationError, from_json, to_json

from sabar.blocks.triggers.events import Event
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.values import FileRef, check_value
from sabar.runtime.channels.speaker_limits import SpeakerLimits
from sabar.runtime.hosting.spool import Spooled
from sabar.runtime.runs.start import RunRequest, RunStarter
from sabar.runtime.storage.blobs import Blobs, IncomingFile, new_blob_id
from sabar.runtime.storage.summaries import Summaries


def run_event(event: Event, headers: Json, query: Json) -> dict[str, Json]:
    """Build what a run reads as `{event}`."""
    whole = {**event.fields, "body": event.body, "headers": headers, "query": query}
    if event.attachments:
        whole["attachments"] = [file.model_dump() for file in event.attachments]
    return whole


def as_json(value: object, limits: Limits, subject: str) -> Json:
    """Copy a plug-in's value as plain JSON. Raises unless it can be stored and read back."""
    try:
        content = to_json(value)
        if len(content) > limits.max_value_bytes:
            raise limits.exceeded("max_value_bytes", subject)
        plain = from_json(content)
    except (ValueError, PydanticSerializationError):
        raise SabarError("invalid_input", f"{subject} cannot be written as JSON") from None
    check_value(plain, limits, subject)
    return plain


@dataclass(frozen=True)
class PendingFile:
    name: str
    content_type: str
    source: Spooled

    @property
    def content(self) -> bytes:
        return self.source.read_now()


class PendingFiles:
    """Files that wait, in memory or in a spool, until it is known which runs they belong to."""

    def __init__(self) -> None:
        self.by_id: dict[str, PendingFile] = {}
        self._stored: set[str] = set()

    def add(self, name: str, content_type: str, content: bytes | Spooled) -> FileRef:
        file_id, source = (
            new_blob_id(),
            content if isinstance(content, Spooled) else Spooled.of(content),
        )
        self.by_id[file_id] = PendingFile(name, content_type, source)
        return FileRef(file=file_id, name=name, content_type=content_type, size=source.size)

    async def store(self, blobs: Blobs, org: str, run: str, event: Json) -> Json:
        """Store, as the run's own, the files that its event names. Returns the event to keep."""
        content = original = to_json(event)
        for file_id, file in self.by_id.items():
            if file_id.encode() not in original:
                continue
            # Erasing a run erases its files, so a second run gets a copy.
            own_id = new_blob_id() if file_id in self._stored else file_id
            self._stored.add(file_id)
            incoming = IncomingFile(file.source.pieces(), file.name, file.content_type)
            await blobs.put_stream(org, run, "file", incoming, blob=own_id)
            if own_id != file_id:
                content = content.replace(file_id.encode(), own_id.encode())
        return event if content is original else from_json(content)


@dataclass(frozen=True)
class EventStarter:
    """Start the run of an event that may name pending files."""

    starter: RunStarter
    summaries: Summaries
    blobs: Blobs
    limits: SpeakerLimits
    service: str

    async def start(self, request: RunRequest, files: PendingFiles) -> None:
        if await self.limits.admits(request):
            await self.starter.start(self.service, await self.store_files(request, files))

    async def store_files(self, request: RunRequest, files: PendingFiles) -> RunRequest:
        """Returns the request to start the run with."""
        org, run = request.release.org, request.run
        # A repeated event is dropped, so nothing would refer to its files.
        if not files.by_id or await self.summaries.exists(org, run):
            return request
        return replace(request, event=await files.store(self.blobs, org, run, request.event))
