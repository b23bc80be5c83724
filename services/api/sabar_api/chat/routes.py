"""Each person reaches only their own conversations, and the runs, files and requests in them."""

from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Annotated, Literal

from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import Field
from sse_starlette import EventSourceResponse, ServerSentEvent

from sabar.contracts.approvals import PersonsDecision
from sabar.contracts.base import Contract, Json, UserInput
from sabar.contracts.conversations import Conversation
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.contracts.runs import ENDED
from sabar.contracts.values import FileRef
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.runs.approval_decisions import answer_open_question, decide, may_decide
from sabar.runtime.runs.start import RunRequest, start_run
from sabar.runtime.storage.blobs import UPLOAD
from sabar.runtime.storage.summaries import new_run_id
from sabar_api.chat.guests import ChatRoute, Guest, TheGuest
from sabar_api.chat.turns import (
    ChatProgress,
    ChatRequest,
    ChatText,
    ChatTurn,
    TurnReader,
    shown_request,
)
from sabar_api.conversations import stop_turns
from sabar_api.files import UPLOAD_BODY, download, uploaded
from sabar_api.routing import PAGE_SIZE, Cursor, ThePlatform

router = APIRouter(prefix="/api/v1/chat/{org}/{name}", tags=["chat page"], route_class=ChatRoute)

_TURNS_A_PAGE = 20
# In their own words, these would name a colleague or quote the tool's settings.
_REFUSALS = {
    "conflict": "This request is no longer open",
    "invalid_arguments": "The tool does not take these arguments",
}


class ChatPage(Contract):
    title: str
    audience: Literal["members", "public"]
    member: str | None
    """The name of whoever is signed in. A visitor has none."""
    csrf_token: str


class NewChatMessage(UserInput):
    conversation: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
    """One of the sender's own, or a new id of their choice."""
    text: str = ""
    attachments: Annotated[list[str], Field(max_length=50)] = Field(default_factory=list)
    """Files that the sender uploaded through this page's route."""


class ChatMessageTaken(Contract):
    run_id: str
    """A new run or, if the message answered a question, the run that asked."""


@router.get("")
async def open_chat(guest: TheGuest, request: Request, response: Response) -> ChatPage:
    """Gives a visitor their cookie."""
    guest.remember(request, response)
    return ChatPage(
        title=guest.trigger.title or guest.release.name,
        audience=guest.trigger.audience,
        member=None if guest.cookie else guest.actor.name,
        csrf_token=guest.csrf_token,
    )


@router.get("/conversations")
async def list_own_conversations(
    platform: ThePlatform, guest: TheGuest, cursor: Cursor = None
) -> Page[Conversation]:
    """The one with the latest message first."""
    name, mark = guest.release.name, guest.mark
    page = await platform.conversations.page(guest.org, name, cursor or None, PAGE_SIZE, mark)
    items = [each.model_copy(update={"id": each.id.removeprefix(mark)}) for each in page.items]
    return Page(items=items, next=page.next)


@router.get("/conversations/{conversation}/turns")
async def list_own_turns(
    platform: ThePlatform,
    guest: TheGuest,
    conversation: str,
    cursor: Annotated[int | None, Query(ge=1, le=2**31)] = None,
) -> Page[ChatTurn]:
    """The latest first."""
    where = guest.org, guest.release.name, guest.mark + conversation
    await platform.conversations.get(*where)
    page = await platform.conversations.turns(*where, cursor, _TURNS_A_PAGE)
    turns = [
        ChatTurn(
            **turn.model_dump(include={"run_id", "message", "attachments"}),
            progress=await TurnReader(platform, guest, turn.run_id).load(),
        )
        for turn in page.items
        if await _owns(platform, guest, turn.run_id)
    ]
    return Page(items=turns, next=page.next)


@router.post("/conversations/{conversation}/stop", status_code=204)
async def stop_own_conversation(platform: ThePlatform, guest: TheGuest, conversation: str) -> None:
    await stop_turns(platform, guest.org, guest.release.name, guest.mark + conversation)


@router.post("/messages", status_code=202)
async def send_chat_message(
    platform: ThePlatform,
    guest: TheGuest,
    new: NewChatMessage,
    request: Request,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> ChatMessageTaken:
    if not (new.text.strip() or new.attachments):
        raise SabarError("invalid_input", "A chat message needs some text or an attachment")
    release, conversation = guest.release, guest.mark + new.conversation
    await platform.rates.take(guest.buckets(request, conversation))
    event: dict[str, Json] = {"body": new.text, "headers": {}, "query": {}}
    if new.attachments:
        files = [await platform.blobs.describe(guest.org, f, guest.mark) for f in new.attachments]
        event["attachments"] = [file.model_dump() for file in files]
    identity = (guest.org, release.key, conversation, idempotency_key) if idempotency_key else ()
    run = new_run_id("page", *identity) if identity else new_run_id()
    wanted = RunRequest(
        release, run, guest.node, event, conversation=conversation, actor=guest.actor
    )
    # An answer is text alone: with files it would lose them, so they make a turn of their own.
    if not new.attachments and (
        asking := await answer_open_question(platform, wanted, only_as=guest.actor)
    ):
        return ChatMessageTaken(run_id=asking)
    await start_run(platform, "api", wanted)
    return ChatMessageTaken(run_id=run)


@router.get(
    "/runs/{run_id}/events",
    response_class=EventSourceResponse,
    status_code=200,
    responses={200: {"model": ChatProgress | ChatText, "content": {"text/event-stream": {}}}},
)
async def follow_own_turn(
    platform: ThePlatform, guest: TheGuest, run_id: str
) -> EventSourceResponse:
    """Its `progress` now and at each change, and its answer's `text`. The last is `run.ended`."""
    if not await _owns(platform, guest, run_id):
        raise SabarError("not_found", f"There is no run '{run_id}'")
    reader = TurnReader(platform, guest, run_id)
    first = await reader.load()

    async def events() -> AsyncIterator[ServerSentEvent]:
        yield _sent(first)
        async with aclosing(reader.follow(first)) as following:
            async for each in following:
                yield _sent(each)

    return EventSourceResponse(events())


@router.post("/files", status_code=201, openapi_extra=UPLOAD_BODY)
async def upload_own_file(platform: ThePlatform, guest: TheGuest, request: Request) -> FileRef:
    await platform.rates.take(guest.upload_buckets(request))
    file = await uploaded(request, platform.settings, "")
    stored = await platform.blobs.put(guest.org, UPLOAD, "file", replace(file, sender=guest.mark))
    return await platform.blobs.describe(guest.org, stored)


@router.get("/runs/{run_id}/files/{file_id}", response_class=Response)
async def download_own_file(
    platform: ThePlatform, guest: TheGuest, run_id: str, file_id: str
) -> Response:
    """One that the person sent, or that this run's answer gives them."""
    if await _owns(platform, guest, run_id):
        with suppress(SabarError):
            await platform.blobs.describe(guest.org, file_id, guest.mark)
            return download(await platform.blobs.get(guest.org, file_id, "file"))
        shown = await TurnReader(platform, guest, run_id).load()
        if file_id in [each.file for each in shown.files] + [each.file for each in shown.citations]:
            return download(await platform.blobs.get(guest.org, file_id, "file"))
    raise SabarError("not_found", f"There is no file '{file_id}'")


@router.post("/approvals/{approval}")
async def decide_own_request(
    platform: ThePlatform, guest: TheGuest, approval: str, given: PersonsDecision
) -> ChatRequest:
    """A request of one of the person's own runs, if its `approvers` let them."""
    request = await platform.approvals.get(guest.org, approval)
    if not await _owns(platform, guest, request.first_run):
        raise SabarError("not_found", f"There is no request '{approval}'")
    if not may_decide(guest.actor, request):
        raise SabarError("forbidden", "This request is for someone else to decide")
    try:
        return shown_request(guest, await decide(platform, guest.org, request, guest.actor, given))
    except SabarError as error:
        if (code := error.failure.code) in _REFUSALS:
            raise SabarError(code, _REFUSALS[code]) from None
        raise


async def _owns(platform: Platform, guest: Guest, run: str) -> bool:
    """A draft's run is nobody's, even if an editor sent it into this conversation."""
    with suppress(SabarError):
        summary = await platform.summaries.get(guest.org, run)
        is_turn = summary.version is not None and summary.workflow == guest.release.name
        return is_turn and (summary.conversation or "").startswith(guest.mark)
    return False


def _sent(event: ChatProgress | ChatText) -> ServerSentEvent:
    is_last = isinstance(event, ChatProgress) and event.status in ENDED
    return ServerSentEvent(event.model_dump_json(), event="run.ended" if is_last else event.type)
