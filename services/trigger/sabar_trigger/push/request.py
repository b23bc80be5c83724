"""The request that a push trigger's `receive` is given."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from starlette.requests import Request

from sabar.blocks.triggers.events import Event
from sabar.blocks.triggers.push import Kind
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.values import FileRef
from sabar.contracts.web import ReadAs
from sabar.engine.expressions.lookup import in_event
from sabar.engine.expressions.placeholders import Renderer
from sabar.runtime.hosting.spool import Spooled
from sabar.runtime.runs.trigger_events import PendingFiles, as_json, run_event
from sabar.runtime.runs.trigger_secrets import TriggerSecrets
from sabar_trigger.push.payloads import form_fields, read_payload, stored_headers


class ReceivedRequest:
    """Implements `PushRequest`."""

    def __init__(
        self,
        request: Request,
        body: Spooled,
        secrets: TriggerSecrets,
        limits: Limits,
        refusal: SabarError | None = None,
        org: str = "",
    ) -> None:
        self.method = request.method
        self.headers = request.headers
        self.stored_headers: Mapping[str, str] = stored_headers(request.headers)
        self.query = form_fields(request.scope["query_string"])
        self._body = body
        self.files = PendingFiles()
        self.secrets = secrets
        self._limits = limits
        self._refusal = refusal
        self._org = org
        self.timeout: asyncio.Timeout | None = None
        """The time that the trigger has to answer."""

    @property
    def body(self) -> bytes:
        return self._body.read_now()

    def secret(self, connection: str, name: str = "secret") -> str:
        credentials = self.secrets.connections.get(connection)
        if not (secret := credentials and credentials.secrets.get(name)):
            raise _no_secret()
        return secret

    def connection(self, connection: str, kind: type[Kind]) -> Kind:
        credentials = self.secrets.connections.get(connection)
        with suppress(SabarError):
            if credentials and isinstance(credentials.kind, kind):
                return credentials.kind
        raise _no_secret()

    async def payload(self, read_as: ReadAs = "auto") -> Json:
        if self._refusal:
            raise self._refusal
        with _stopped(self.timeout):
            return await read_payload(
                self.headers, self._body, self._limits, self.files, read_as, self._org
            )

    def attach(self, name: str, content_type: str, content: bytes) -> FileRef:
        if len(content) > self._limits.max_file_bytes:
            raise self._limits.exceeded("max_file_bytes", f"The file '{name}'")
        self.secrets.check_file(content)
        return self.files.add(self.secrets.scrub(name), content_type, content)

    def render(self, template: str, event: Event) -> Json:
        whole = run_event(event, self.stored_headers, self.query)
        return Renderer(lambda _, path: in_event(whole, path), self._limits).value(template)

    def run_event(self, event: Event, *, trusted: bool) -> dict[str, Json]:
        """Build what the run reads as `{event}`. Unless trusted, it is checked and scrubbed."""
        whole = run_event(event, self.stored_headers, self.query)
        if trusted:
            return whole
        return self.secrets.scrub_event(as_json(whole, self._limits, "The event"))


@contextmanager
def _stopped(timeout: asyncio.Timeout | None) -> Iterator[None]:
    """Stop the trigger's clock: a large body may wait for a thread, which is not its doing."""
    if timeout is None or (when := timeout.when()) is None or timeout.expired():
        yield
        return
    now = asyncio.get_running_loop().time
    left = when - now()
    timeout.reschedule(None)
    try:
        yield
    finally:
        timeout.reschedule(now() + left)


def _no_secret() -> SabarError:
    # The fault is ours, so the sender must try again. A stranger must not learn the name.
    return SabarError("unavailable", "The trigger's connection has no secret")
