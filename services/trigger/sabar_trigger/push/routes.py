"""/hooks/{org}/{path}: limit a request, hand it to its trigger, store the runs, then answer."""

from http import HTTPStatus

from fastapi import APIRouter, HTTPException, Request, Response

from sabar.blocks.triggers.push import PushTrigger
from sabar.contracts.failures import SabarError
from sabar.contracts.runs import RunResult
from sabar.contracts.web import WebhookResponse
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.hosting.web.bodies import read_body
from sabar.runtime.runs.files import read_held
from sabar.runtime.runs.start import DEFAULT_WAIT_SECONDS, RunRequest, start_and_wait, start_run
from sabar.runtime.runs.trigger_secrets import TriggerSecrets
from sabar.runtime.security.rate_limits import address_of, buckets_of
from sabar.runtime.storage.connections import Connections
from sabar.runtime.storage.rates import Bucket
from sabar.runtime.storage.summaries import new_run_id
from sabar.runtime.storage.workflows import Release, Workflows
from sabar_trigger.lookup import key_holder, trigger_at
from sabar_trigger.push import replies
from sabar_trigger.push.receiver import Received, receive
from sabar_trigger.push.request import ReceivedRequest

router = APIRouter(tags=["webhooks"])
PATH = "/hooks/{org}/{path:path}"

_UNVERIFIED = ("bad_signature", "unauthenticated", "forbidden")


@router.api_route(PATH, methods=["GET", "HEAD", "PUT", "PATCH", "DELETE"], include_in_schema=False)
@router.post(PATH, response_model=RunResult, responses={202: {"model": replies.Accepted}})
async def receive_webhook(org: str, path: str, request: Request) -> Response:
    """Start the published workflow that listens at this path."""
    platform: Platform = request.app.state.platform
    release, node, trigger = await _find(platform.workflows, org, path, request.method)
    actor = None
    if trigger.access() == "key":
        actor = await key_holder(platform.keys, release, request.headers.get("authorization"))
    buckets = buckets_of(release, node, actor.id if actor else address_of(request, trigger.rate()))
    read, received = await _read(platform, release, node, trigger, request, buckets)

    waits = received.single and (trigger.waits_for_result() or node in release.plan.responding)
    for _ in () if waits else received.events:
        await platform.backlogs.make_room(org, release.name)
    runs, traceparent = [], request.headers.get("traceparent")
    for event_id, event in received.events:
        run = new_run_id(org, release.key, node, event_id) if event_id else new_run_id()
        # A repeated delivery's event is dropped, so nothing would refer to its files.
        if read.files.by_id and not await platform.summaries.exists(org, run):
            event = await read.files.store(platform.blobs, org, run, event)
        wanted = RunRequest(release, run, node, event, traceparent, not waits, actor=actor)
        if waits:
            return await _run_and_answer(platform, wanted)
        await start_run(platform, "trigger", wanted)
        runs.append(run)
    if received.single:
        return replies.of_run(runs[0])
    return received.response or replies.of_runs(runs)


async def _find(
    workflows: Workflows, org: str, path: str, method: str
) -> tuple[Release, str, PushTrigger]:
    route, allowed = PushTrigger.route_to(path), tuple[str, ...](["POST"])
    try:
        release = await workflows.at_route(org, route)
    except SabarError as error:
        # A browser's GET learns nothing of which paths are in use.
        if method == "POST" or error.failure.code != "not_found":
            raise
    else:
        node, trigger = trigger_at(release, route, PushTrigger)
        if method in (allowed := trigger.http_methods()):
            return release, node, trigger
    raise HTTPException(HTTPStatus.METHOD_NOT_ALLOWED, headers={"Allow": ", ".join(allowed)})


async def _read(
    platform: Platform,
    release: Release,
    node: str,
    trigger: PushTrigger,
    request: Request,
    buckets: list[Bucket],
) -> tuple[ReceivedRequest, Received]:
    """Read the request and let the trigger verify it, within the rate limit."""
    # Only the body shows whether a signature holds, and a stranger must not use up the limit.
    counts_later = bool(buckets) and trigger.access() == "signature"
    await (platform.rates.check if counts_later else platform.rates.take)(buckets)
    body = await read_body(request, platform.settings)
    secrets = await _secrets(platform.connections, release.org, trigger)
    read = ReceivedRequest(request, body, secrets, platform.settings)
    try:
        received = await receive(release, node, trigger, read)
    except SabarError as error:
        if counts_later and error.failure.code not in _UNVERIFIED:
            await platform.rates.take(buckets)
        raise
    if counts_later:
        await platform.rates.take(buckets)
    return read, received


async def _secrets(connections: Connections, org: str, trigger: PushTrigger) -> TriggerSecrets:
    found = {}
    for setting, providers in trigger.connections().items():
        name = getattr(trigger, setting)
        try:
            found[name] = await connections.credentials(org, name, *providers)
        except SabarError as error:
            # A 404 would tell the sender that the hook is gone, and a stranger a connection's name.
            if error.failure.code not in ("not_found", "wrong_connection"):
                raise
    return TriggerSecrets(found)


async def _run_and_answer(platform: Platform, wanted: RunRequest) -> Response:
    org, run = wanted.release.org, wanted.run
    timeout = wanted.release.plan.nodes[wanted.trigger].node.timeout or DEFAULT_WAIT_SECONDS
    answer = await start_and_wait(platform, "trigger", wanted, timeout, respond=True)
    if not isinstance(answer, WebhookResponse):
        return replies.of_run(run, answer)
    file = await read_held(platform, org, run, answer.file.file) if answer.file else None
    return replies.of_respond_node(run, answer, file)
