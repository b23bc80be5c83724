"""/v1/models and /v1/chat/completions."""

import asyncio
from base64 import b64decode
from typing import Literal

import structlog
from fastapi import APIRouter, Depends, Request, Response
from fastapi.security import HTTPBearer
from sse_starlette import EventSourceResponse
from starlette.requests import ClientDisconnect

from sabar.contracts.access import Role
from sabar.contracts.base import Contract, Json
from sabar.contracts.failures import SabarError
from sabar.contracts.transcript import ImagePart
from sabar.contracts.values import FileRef, as_text
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.hosting.web.bodies import read_body
from sabar.runtime.runs.start import RunRequest, start_run
from sabar.runtime.security.rate_limits import buckets_of
from sabar.runtime.storage.blobs import File
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.summaries import new_run_id
from sabar.runtime.storage.workflows import Release
from sabar_trigger.completions import open_webui
from sabar_trigger.completions.answers import Answer, without_a_run
from sabar_trigger.completions.effects import can_ask_people, can_write
from sabar_trigger.completions.errors import ErrorBody, OpenAIRoute, error_response
from sabar_trigger.completions.messages import Dialogue, dialogue_of, read_request
from sabar_trigger.completions.questions import answer_question, threads_of

log = structlog.get_logger()
router = APIRouter(
    prefix="/v1",
    tags=["openai"],
    route_class=OpenAIRoute,
    # HTTPBearer only puts the scheme in the OpenAPI document.
    dependencies=[Depends(HTTPBearer(auto_error=False))],
    responses={"default": {"model": ErrorBody, "description": "An error, as OpenAI words it"}},
)

_KEEP_ALIVE_SECONDS = 5
_COMPLETION_BODY = {
    "requestBody": {
        "required": True,
        "description": "As for OpenAI's Chat Completions, with a workflow's name as `model`",
        "content": {
            "application/json": {"schema": {"type": "object", "required": ["model", "messages"]}}
        },
    }
}


class ChatWorkflow(Contract):
    id: str
    object: Literal["model"] = "model"
    created: int
    owned_by: str

    @classmethod
    def of(cls, workflow: Document) -> "ChatWorkflow":
        created = int(workflow["published"]["at"])
        return cls(id=workflow["name"], created=created, owned_by=workflow["org"])


class ChatWorkflows(Contract):
    object: Literal["list"] = "list"
    data: list[ChatWorkflow]


@router.get("/models", openapi_extra={"x-role": Role.VIEWER.value})
async def list_chat_workflows(request: Request) -> ChatWorkflows:
    """The published workflows that have a `chat_trigger`."""
    found = await request.app.state.platform.workflows.conversing(request.state.key.org)
    reached = (each for each in found if request.state.key.reaches(each["name"]))
    return ChatWorkflows(data=[ChatWorkflow.of(workflow) for workflow in reached])


@router.get("/models/{model:path}", openapi_extra={"x-role": Role.VIEWER.value})
async def get_chat_workflow(request: Request, model: str) -> ChatWorkflow:
    found = await request.app.state.platform.workflows.conversing(request.state.key.org, model)
    if not (found and request.state.key.reaches(model)):
        raise _no_such(model)
    return ChatWorkflow.of(found[0])


@router.post(
    "/chat/completions",
    openapi_extra=_COMPLETION_BODY | {"x-role": Role.EDITOR.value},
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def complete_chat(request: Request) -> Response:
    """Run a chat workflow on the last message, with the earlier ones as its history."""
    platform: Platform = request.app.state.platform
    request.state.key.require(Role.EDITOR)
    asked = read_request(await read_body(request, platform.settings), platform.settings)
    request.state.key.require_start(asked.model)
    dialogue = dialogue_of(asked, platform.settings)
    release = await _release(platform, request.state.key.org, asked.model)
    has_effects = can_write(release.plan) or can_ask_people(release.plan)
    if has_effects and (text := open_webui.stand_in(asked, dialogue)):
        log.warning(open_webui.NOTICE, org=release.org, workflow=release.name)
        return Response(as_text(without_a_run(release.name, text)), media_type="application/json")
    run, answered = await _start(platform, request, release, dialogue)
    answer = Answer(platform, release.org, run, release.name, answered)
    if asked.stream:
        with_usage = bool(asked.stream_options and asked.stream_options.include_usage)
        response: Response = EventSourceResponse(
            answer.chunks(with_usage=with_usage),
            ping=_KEEP_ALIVE_SECONDS,
            sep="\n",
            client_close_handler_callable=lambda _: answer.abandon(),
        )
    else:
        response = await _whole(request, answer)
    response.headers.update({"sabar-run-id": run, "x-request-id": run})
    return response


@router.api_route("/{path:path}", methods=["GET", "POST"], include_in_schema=False)
async def refuse_the_rest() -> None:
    raise SabarError("not_found", "Sabar serves GET /v1/models and POST /v1/chat/completions")


async def _release(platform: Platform, org: str, name: str) -> Release:
    try:
        return await platform.workflows.chat_named(org, name)
    except SabarError as error:
        raise _no_such(name) if error.failure.code == "not_found" else error from None


def _no_such(name: str) -> SabarError:
    return SabarError(
        "model_not_found", f"No published workflow with a chat_trigger is named '{name[:200]}'"
    )


async def _start(
    platform: Platform, request: Request, release: Release, dialogue: Dialogue
) -> tuple[str, str | None]:
    """The run that answers and, if the message answered a question of it, that question."""
    org, headers = release.org, request.headers
    trigger = next(node for node, block in release.plan.triggers.items() if block.converses)
    await platform.rates.take(buckets_of(release, trigger, request.state.key.id))
    key = headers.get("idempotency-key")
    # The client also repeats a request whose connection failed, which no header of ours can stop.
    if not key and headers.get("x-stainless-retry-count", "0") != "0" and can_write(release.plan):
        raise SabarError(
            "unsafe_retry",
            "The client repeated this request by itself, and the first may already have made this "
            "workflow's writes. Check its runs. With an Idempotency-Key, a repeat joins the first",
        )
    run = new_run_id(org, release.key, trigger, "completion", key) if key else new_run_id()
    if key and await platform.summaries.table.of(org).count({"_id": run}):
        return run, None
    actor = request.state.key.actor
    threads = threads_of(release.name, actor, dialogue)
    if question := await answer_question(platform, org, threads, actor, dialogue, run):
        return question.first_run, question.id
    event: dict[str, Json] = {"body": dialogue.message.text, "headers": {}, "query": {}}
    if images := dialogue.message.images:
        event["attachments"] = [await _stored(platform, org, run, image) for image in images]
    traceparent = headers.get("traceparent")
    about: dict[str, Json] = {"history": dialogue.history, "actor": actor, "thread": threads[-1]}
    await start_run(
        platform, "trigger", RunRequest(release, run, trigger, event, traceparent, **about)
    )
    return run, None


async def _stored(platform: Platform, org: str, run: str, image: ImagePart) -> Json:
    kind = image.media_type
    file = File(b64decode(image.data or ""), kind.replace("/", "."), kind)
    stored = await platform.blobs.put(org, run, "file", file)
    return FileRef(
        file=stored, name=file.name, content_type=kind, size=len(file.content)
    ).model_dump()


async def _whole(request: Request, answer: Answer) -> Response:
    answering = asyncio.create_task(answer.whole())
    # With the body read, the only thing left to receive is the disconnection.
    leaving = asyncio.ensure_future(request.receive())
    try:
        done, _ = await asyncio.wait((answering, leaving), return_when=asyncio.FIRST_COMPLETED)
    finally:
        leaving.cancel()
        answering.cancel()
    if answering not in done:
        await answer.abandon()
        raise ClientDisconnect
    body = answering.result()
    if isinstance(body, ErrorBody):
        return error_response(502, body)
    return Response(as_text(body), media_type="application/json")
