"""The HTTP answers to a push trigger's sender."""

from collections.abc import Sequence

from fastapi import Response
from pydantic_core import from_json, to_json

from sabar.blocks.bodies import encoded
from sabar.blocks.body_templates import declared_type
from sabar.blocks.triggers.push import Reply
from sabar.contracts.base import Contract
from sabar.contracts.failures import Failure, SabarError
from sabar.contracts.runs import RunResult
from sabar.contracts.values import as_text
from sabar.contracts.web import WebhookResponse
from sabar.runtime.hosting.web.downloads import streamed
from sabar.runtime.runs.trigger_secrets import TriggerSecrets
from sabar.runtime.storage.blobs import StoredFile

# A body may quote the caller or a model, so a browser must run nothing in it.
_INERT = {"content-security-policy": "sandbox", "x-content-type-options": "nosniff"}
_JSON = "application/json"


class Accepted(Contract):
    run_id: str


def of_run(run: str, result: RunResult | None = None) -> Response:
    """Give the run's result, or its id while it has none."""
    if result:
        return Response(result.model_dump_json(), media_type=_JSON)
    return Response(to_json({"run_id": run}), 202, media_type=_JSON)


def of_runs(runs: Sequence[str]) -> Response:
    return Response(to_json({"run_ids": runs}), 202, media_type=_JSON)


def of_respond_node(run: str, answer: WebhookResponse, file: StoredFile | None) -> Response:
    headers = answer.headers | _INERT | {"sabar-run-id": run}
    if file:
        return streamed(file.pieces(), file.about.size, headers, answer.status)
    return Response(encoded(answer.body, declared_type(answer.headers)), answer.status, headers)


def of_trigger(reply: Reply, secrets: TriggerSecrets) -> Response:
    """Raises ValueError for a reply that HTTP cannot carry."""
    body = secrets.scrub(from_json(to_json(reply.body)))
    content = "" if body is None else as_text(body)
    headers = {name.lower(): secrets.scrub(value) for name, value in reply.headers.items()}
    if not 200 <= reply.status <= 599 or (content and reply.status in (204, 304)):
        raise ValueError(f"this reply cannot have the status {reply.status}")
    if not all(f"{name}{value}".isprintable() for name, value in headers.items()):
        raise ValueError("a reply's headers hold only printable characters")
    kind = _JSON if content and not isinstance(body, str) else "text/plain"
    return Response(content, reply.status, headers | _INERT, kind)


def ignored_in(reply: Reply, secrets: TriggerSecrets) -> Failure | None:
    if not reply.ignored:
        return None
    return secrets.scrub_error(SabarError("wrong_connection", reply.ignored)).failure
