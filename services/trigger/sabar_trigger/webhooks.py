"""POST /hooks/{org}/{path}."""

from fastapi import APIRouter, Request, Response

from sabar.blocks.bodies import encoded
from sabar.blocks.body_templates import declared_type
from sabar.blocks.webhook import Webhook
from sabar.contracts.access import Actor
from sabar.contracts.base import Contract, Json
from sabar.contracts.failures import SabarError
from sabar.contracts.runs import RunResult
from sabar.contracts.values import as_text
from sabar.contracts.web import WebhookResponse
from sabar.engine.expressions.lookup import in_event
from sabar.engine.expressions.placeholders import Renderer
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.hosting.web.bodies import read_body
from sabar.runtime.runs.files import read_held
from sabar.runtime.runs.start import DEFAULT_WAIT_SECONDS, RunRequest, start_and_wait, start_run
from sabar.runtime.security.rate_limits import address_of, buckets_of
from sabar.runtime.storage.summaries import new_run_id
from sabar.runtime.storage.workflows import Release
from sabar_trigger import signatures
from sabar_trigger.payloads import form_fields, read_payload, stored_headers

router = APIRouter(tags=["webhooks"])
PATH = "/hooks/{org}/{path:path}"

# `webhook-id` is first because it is signed: a replay cannot pass as new under another header.
_DELIVERY_HEADERS = ("webhook-id", "x-github-delivery", "idempotency-key")


class Accepted(Contract):
    run_id: str


@router.post(PATH, response_model=RunResult, responses={202: {"model": Accepted}})
async def receive_webhook(org: str, path: str, request: Request) -> Response:
    """Start the published workflow that listens at this path."""
    platform: Platform = request.app.state.platform
    route = Webhook.route_to(path)
    release = await platform.workflows.at_route(org, route)
    node_id, hook = next(pair for pair in release.plan.triggers.items() if pair[1].route() == route)
    assert isinstance(hook, Webhook)

    actor = await _sender(platform, release, request) if hook.auth == "api_key" else None
    buckets = buckets_of(
        release, node_id, actor.id if actor else address_of(request, hook.rate_limit)
    )
    # Only the body shows whether a signature holds, and a stranger must not use up the limit.
    await (platform.rates.check if hook.scheme else platform.rates.take)(buckets)
    content = await _verified_body(platform, org, hook, request)
    if hook.scheme:
        await platform.rates.take(buckets)
    waits = hook.respond == "result" or node_id in release.plan.responding
    if not waits:
        await platform.backlogs.make_room(org, release.name)
    payload = await read_payload(request.headers, content, platform.settings, hook.read_as)
    event = {
        "body": payload.body,
        "headers": stored_headers(request.headers),
        "query": form_fields(request.scope["query_string"]),
    }
    delivery = _delivery_id(platform, hook, event)
    run = new_run_id(org, release.key, node_id, delivery) if delivery else new_run_id()
    # A repeated delivery's event is dropped, so nothing would refer to its files.
    if payload.files and not await platform.summaries.table.of(org).count({"_id": run}):
        for file_id, file in payload.files.items():
            await platform.blobs.put(org, run, "file", file, file_id)

    traceparent = request.headers.get("traceparent")
    wanted = RunRequest(release, run, node_id, event, traceparent, not waits, actor=actor)
    if not waits:
        await start_run(platform, "trigger", wanted)
        return _result(run, None)
    timeout = release.plan.nodes[node_id].node.timeout or DEFAULT_WAIT_SECONDS
    answer = await start_and_wait(platform, "trigger", wanted, timeout, respond=True)
    if isinstance(answer, WebhookResponse):
        return await _response(platform, org, run, answer)
    return _result(run, answer)


async def _response(platform: Platform, org: str, run: str, answer: WebhookResponse) -> Response:
    # Its body may quote the caller or a model, so a browser must run nothing in it.
    ours = {"content-security-policy": "sandbox", "x-content-type-options": "nosniff"}
    if answer.file:
        content = await read_held(platform, org, run, answer.file.file)
    else:
        content = encoded(answer.body, declared_type(answer.headers))
    return Response(content, answer.status, answer.headers | ours | {"sabar-run-id": run})


def _result(run: str, answer: RunResult | None) -> Response:
    body = (answer or Accepted(run_id=run)).model_dump_json()
    return Response(body, 200 if answer else 202, media_type="application/json")


async def _sender(platform: Platform, release: Release, request: Request) -> Actor:
    key = await platform.keys.authenticate(request.headers.get("authorization"))
    if key.org != release.org:
        raise SabarError("unauthenticated", "The API key belongs to another organisation")
    key.require_start(release.name)
    return key.actor


async def _verified_body(platform: Platform, org: str, hook: Webhook, request: Request) -> bytes:
    content = await read_body(request, platform.settings)
    if hook.scheme and hook.connection:
        secret = await _signing_secret(platform, org, hook.connection)
        signatures.verify(hook.scheme, secret, request.headers, content)
    return content


async def _signing_secret(platform: Platform, org: str, connection: str) -> str | None:
    try:
        return (await platform.connections.credentials(org, connection, "signing")).secret
    except SabarError as error:
        # A 404 would tell the sender that the webhook is gone, and a stranger a connection's name.
        if error.failure.code in ("not_found", "wrong_connection"):
            return None
        raise


def _delivery_id(platform: Platform, hook: Webhook, event: dict[str, Json]) -> str | None:
    if hook.dedupe_key:
        renderer = Renderer(lambda _, path: in_event(event, path), platform.settings)
        try:
            key = renderer.value(hook.dedupe_key)
        except SabarError as error:
            # The usual advice, a default of "none", would make one run of all such deliveries.
            message = error.failure.message.replace('?? "none"', '?? ""')
            raise SabarError(error.failure.code, f"In dedupe_key: {message}") from None
        # Deliveries that have no key are not one and the same.
        if key not in (None, ""):
            return as_text(key)
    return next(filter(None, map(event["headers"].get, _DELIVERY_HEADERS)), None)
