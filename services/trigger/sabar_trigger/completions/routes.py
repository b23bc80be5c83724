"""/v1/models and /v1/chat/completions."""

import asyncio
from dataclasses import dataclass
from functools import partial
from typing import Literal

import structlog
from fastapi import APIRouter, Depends, Request, Response
from fastapi.security import HTTPBearer
from sse_starlette import EventSourceResponse
from starlette.requests import ClientDisconnect

from sabar.contracts.access import Role
from sabar.contracts.base import Contract
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.values import as_text
from sabar.runtime.hosting.heavy_work import computed
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.workflows import Release, Workflows
from sabar_trigger.completions import open_webui
from sabar_trigger.completions.answers import Answer, without_a_run
from sabar_trigger.completions.effects import can_ask_people, can_write
from sabar_trigger.completions.end_users import end_user_of
from sabar_trigger.completions.errors import ErrorBody, OpenAIRoute, error_response
from sabar_trigger.completions.messages import dialogue_of, read_request
from sabar_trigger.completions.start import CompletionStarter
from sabar_trigger.wiring import (
    TheBodies,
    TheCompletionStarter,
    TheSettings,
    TheSignaller,
    TheWaiter,
    TheWatchers,
    TheWorkflows,
)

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


@dataclass(frozen=True)
class _Started:
    """All that is kept of a request while its run is awaited."""

    workflow: str
    run: str
    answered: str | None
    streams: bool
    with_usage: bool


@router.get("/models", openapi_extra={"x-role": Role.VIEWER.value})
async def list_chat_workflows(workflows: TheWorkflows, request: Request) -> ChatWorkflows:
    """The published workflows that have a `chat_trigger`."""
    found = await workflows.conversing(request.state.key.org)
    reached = (each for each in found if request.state.key.reaches(each["name"]))
    return ChatWorkflows(data=[ChatWorkflow.of(workflow) for workflow in reached])


@router.get("/models/{model:path}", openapi_extra={"x-role": Role.VIEWER.value})
async def get_chat_workflow(workflows: TheWorkflows, request: Request, model: str) -> ChatWorkflow:
    found = await workflows.conversing(request.state.key.org, model)
    if not (found and request.state.key.reaches(model)):
        raise _no_such(model)
    return ChatWorkflow.of(found[0])


@router.post(
    "/chat/completions",
    openapi_extra=_COMPLETION_BODY | {"x-role": Role.EDITOR.value},
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def complete_chat(
    workflows: TheWorkflows,
    starter: TheCompletionStarter,
    watchers: TheWatchers,
    waiter: TheWaiter,
    signaller: TheSignaller,
    settings: TheSettings,
    bodies: TheBodies,
    request: Request,
) -> Response:
    """Run a chat workflow on the last message, with the earlier ones as its history."""
    request.state.key.require(Role.EDITOR)
    org = request.state.key.org
    with bodies.intake(org) as intake:
        started = await _start(workflows, starter, settings, request, await intake.read(request))
    if isinstance(started, Response):
        return started
    run = started.run
    is_paused = partial(waiter.is_paused, org, started.workflow)
    watcher = watchers.open(org, run)
    answer = Answer(watcher, signaller, started.workflow, started.answered, is_paused)
    if started.streams:
        response: Response = EventSourceResponse(
            answer.chunks(with_usage=started.with_usage),
            status_code=202 if await is_paused() else 200,
            ping=_KEEP_ALIVE_SECONDS,
            sep="\n",
            client_close_handler_callable=lambda _: answer.abandon(),
        )
    else:
        response = await _unstreamed(request, answer)
    response.headers.update({"sabar-run-id": run, "x-request-id": run})
    return response


@router.api_route("/{path:path}", methods=["GET", "POST"], include_in_schema=False)
async def refuse_the_rest() -> None:
    raise SabarError("not_found", "Sabar serves GET /v1/models and POST /v1/chat/completions")


async def _start(
    workflows: Workflows,
    starter: CompletionStarter,
    limits: Limits,
    request: Request,
    content: bytes,
) -> _Started | Response:
    asked = await computed(request.state.key.org, partial(read_request, content, limits))
    request.state.key.require_start(asked.model)
    dialogue = dialogue_of(asked, limits)
    release = await _release(workflows, request.state.key.org, asked.model)
    has_effects = can_write(release.plan) or can_ask_people(release.plan)
    if has_effects and (text := open_webui.background_answer(asked, dialogue)):
        log.warning(open_webui.NOTICE, org=release.org, workflow=release.name)
        return Response(as_text(without_a_run(release.name, text)), media_type="application/json")
    speaker = end_user_of(request.state.key.actor, request.headers, asked.user)
    run, answered = await starter.start(request, release, dialogue, speaker)
    with_usage = bool(asked.stream_options and asked.stream_options.include_usage)
    return _Started(release.name, run, answered, bool(asked.stream), with_usage)


async def _release(workflows: Workflows, org: str, name: str) -> Release:
    try:
        return await workflows.chat_named(org, name)
    except SabarError as error:
        raise _no_such(name) if error.failure.code == "not_found" else error from None


def _no_such(name: str) -> SabarError:
    return SabarError(
        "model_not_found", f"No published workflow with a chat_trigger is named '{name[:200]}'"
    )


async def _unstreamed(request: Request, answer: Answer) -> Response:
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
    return Response(as_text(body), 202 if answer.paused else 200, media_type="application/json")
