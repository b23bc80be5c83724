"""Keep the secrets of a trigger's connections out of its events, replies, errors and logs."""

import traceback
from collections.abc import Mapping
from dataclasses import dataclass

import structlog

from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.runtime.security.secrets import Credentials

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class TriggerSecrets:
    connections: Mapping[str, Credentials]

    def scrub(self, value: Json) -> Json:
        """Replace the secrets in every text of a JSON value."""
        for credentials in self.connections.values():
            value = credentials.scrub_json(value)
        return value

    def scrub_event(self, event: dict[str, Json]) -> dict[str, Json]:
        """As `scrub`, but a short secret cannot spoil the event's own keys or its files' ids."""
        scrubbed = {key: self.scrub(value) for key, value in event.items()}
        if files := event.get("attachments"):
            scrubbed["attachments"] = [each | {"name": self.scrub(each["name"])} for each in files]
        return scrubbed

    def check_file(self, content: bytes) -> None:
        """Raise if a file holds a secret."""
        for credentials in self.connections.values():
            credentials.check_file(content)

    def scrub_error(self, error: SabarError) -> SabarError:
        failure = error.failure
        message = self.scrub(failure.message)
        return SabarError(
            failure.code, message, retryable=failure.retryable, retry_after=failure.retry_after
        )

    def log_crash(self, error: Exception, **about: str) -> None:
        # As text, since a log handler would print the exception's own, unscrubbed.
        trace = self.scrub("".join(traceback.format_exception(error)))
        log.error("a trigger failed", **about, exception=trace)
