"""The chat page's routes. Each guest reaches only their own conversations and what is in them."""

from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import Field
from sse_starlette import EventSourceResponse, ServerSentEvent

from sabar.blocks.triggers.chat import Audience
from sabar.contracts.approvals import PersonsDecision
from sabar.contracts.base import Contract, Json, UserInput
from sabar.contracts.conversations import Conversation
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.contracts.personal_grants import CONFIRMATION_CODE
from sabar.contracts.runs import ENDED
from sabar.contracts.values import FileRef
from sabar.runtime.runs.approval_decisions import may_decide
from sabar.runtime.runs.start import RunRequest
from sabar.runtime.storage.blobs import UPLOAD
from sabar.runtime.storage.summaries import new_run_id
from sabar_api.chat.routing import ChatRoute, TheGuest
from sabar_api.chat.turns import (
    ChatProgress,
    ChatRequest,
    ChatText,
    ChatTurn,
    shown_request,
)
from sabar_api.files import UPLOAD_BODY, read_upload, stored_file_response
from sabar_api.routing import PAGE_SIZE, Cursor
from sabar_api.wiring import (
    TheApprovals,
    TheBacklogs,
    TheBlobs,
    TheConversations,
    TheDecisions,
    TheGuestTurns,
    TheRates,
    TheRunControl,
    TheSettings,
    TheShutdown,
    TheStarter,
    TheWatchers,
)

router = APIRouter(prefix="/api/v1/chat/{org}/{name}", tags=["chat page"], route_class=ChatRoute)

_TURNS_A_PAGE = 20
# In their own words, these would name a colleague or quote the tool's settings.
_REFUSALS = {
    "conflict": "This request is no longer open",
    "invalid_arguments": "The tool does not take these arguments",
}


class ChatPage(Contract):
    title: str
    audience: Audience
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
    """Describe the page, and give a visitor their cookie."""
    guest.set_cookie(request, response)
    return ChatPage(
        title=guest.trigger.title or guest.release.name,
        audience=guest.trigger.audience,
        member=guest.actor.name if guest.is_member else None,
        csrf_token=guest.csrf_token,
    )


@router.get("/conversations")
async def list_own_conversations(
    conversations: TheConversations, guest: TheGuest, cursor: Cursor = None
) -> Page[Conversation]:
    """List the guest's conversations, the one with the latest message first."""
    name, prefix = guest.release.name, guest.prefix
    page = await conversations.page(guest.org, name, cursor or None, PAGE_SIZE, prefix)
    items = [each.model_copy(update={"id": each.id.removeprefix(prefix)}) for each in page.items]
    return Page(items=items, next=page.next)


@router.get("/conversations/{conversation}/turns")
async def list_own_turns(
    conversations: TheConversations,
    guest_turns: TheGuestTurns,
    guest: TheGuest,
    conversation: str,
    cursor: Annotated[int | None, Query(ge=1, le=2**31)] = None,
) -> Page[ChatTurn]:
    """List a conversation's turns, the latest first."""
    where = guest.org, guest.release.name, guest.prefix + conversation
    await conversations.get(*where)
    page = await conversations.turns(*where, cursor, _TURNS_A_PAGE)
    turns = [
        ChatTurn(
            **turn.model_dump(include={"run_id", "message", "attachments"}),
            progress=await guest_turns.reader(guest, turn.run_id).load(),
        )
        for turn in page.items
        if await guest_turns.owns(guest, turn.run_id)
    ]
    return Page(items=turns, next=page.next)


@router.post("/conversations/{conversation}/stop", status_code=204)
async def stop_own_conversation(
    run_control: TheRunControl, guest: TheGuest, conversation: str
) -> None:
    await run_control.stop_conversation(guest.org, guest.release.name, guest.prefix + conversation)


@router.post("/messages", status_code=202)
async def send_chat_message(
    backlogs: TheBacklogs,
    blobs: TheBlobs,
    decisions: TheDecisions,
    rates: TheRates,
    starter: TheStarter,
    guest: TheGuest,
    new: NewChatMessage,
    request: Request,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> ChatMessageTaken:
    if not (new.text.strip() or new.attachments):
        raise SabarError("invalid_input", "A chat message needs some text or an attachment")
    if CONFIRMATION_CODE.search(new.text):  # No model may read it.
        raise SabarError("invalid_input", "Enter this code in the field under its link instead")
    release, conversation = guest.release, guest.prefix + new.conversation
    await rates.take(guest.buckets(request, conversation))
    event: dict[str, Json] = {"body": new.text, "headers": {}, "query": {}}
    if new.attachments:
        files = [await blobs.describe(guest.org, f, guest.prefix) for f in new.attachments]
        event["attachments"] = [file.model_dump() for file in files]
    identity = (guest.org, release.key, conversation, idempotency_key) if idempotency_key else ()
    run = new_run_id("page", *identity) if identity else new_run_id()
    wanted = RunRequest(
        release,
        run,
        guest.node,
        event,
        conversation=conversation,
        actor=guest.actor,
        speaker=guest.speaker,
    )
    # An answer is text alone: with files it would lose them, so they make a turn of their own.
    if not new.attachments and (
        asking := await decisions.answer_open_question(wanted, only_as=guest.actor)
    ):
        return ChatMessageTaken(run_id=asking)
    if release.paused:
        await backlogs.make_room(guest.org, release.name)
    await starter.start("api", wanted)
    return ChatMessageTaken(run_id=run)


@router.get(
    "/runs/{run_id}/events",
    response_class=EventSourceResponse,
    status_code=200,
    responses={200: {"model": ChatProgress | ChatText, "content": {"text/event-stream": {}}}},
)
async def follow_own_turn(
    guest_turns: TheGuestTurns,
    shutdown: TheShutdown,
    watchers: TheWatchers,
    guest: TheGuest,
    run_id: str,
) -> EventSourceResponse:
    """Stream a turn's `progress` and its answer's `text`. The last event is `run.ended`."""
    if not await guest_turns.owns(guest, run_id):
        raise SabarError("not_found", f"There is no run '{run_id}'")
    reader = guest_turns.reader(guest, run_id)
    first = await reader.load()

    async def events() -> AsyncIterator[ServerSentEvent]:
        yield _as_event(first)
        async with aclosing(reader.follow(first, watchers, shutdown.begun)) as following:
            async for each in following:
                yield _as_event(each)

    return EventSourceResponse(events())


@router.post("/files", status_code=201, openapi_extra=UPLOAD_BODY)
async def upload_own_file(
    blobs: TheBlobs, rates: TheRates, settings: TheSettings, guest: TheGuest, request: Request
) -> FileRef:
    await rates.take(guest.upload_buckets(request))
    file = await read_upload(request, settings, "")
    return await blobs.put_stream(guest.org, UPLOAD, "file", file.incoming(guest.prefix))


@router.get("/runs/{run_id}/files/{file_id}", response_class=Response)
async def download_own_file(
    blobs: TheBlobs, guest_turns: TheGuestTurns, guest: TheGuest, run_id: str, file_id: str
) -> Response:
    """Download a file that the guest sent, or that this run's answer gives them."""
    if await guest_turns.owns(guest, run_id):
        with suppress(SabarError):
            await blobs.describe(guest.org, file_id, guest.prefix)
            return await stored_file_response(blobs, guest.org, file_id)
        shown = await guest_turns.reader(guest, run_id).load()
        if file_id in [each.file for each in shown.files] + [each.file for each in shown.citations]:
            return await stored_file_response(blobs, guest.org, file_id)
    raise SabarError("not_found", f"There is no file '{file_id}'")


@router.post("/approvals/{approval}")
async def decide_own_request(
    approvals: TheApprovals,
    decisions: TheDecisions,
    guest_turns: TheGuestTurns,
    guest: TheGuest,
    approval: str,
    given: PersonsDecision,
) -> ChatRequest:
    """Decide a request of one of the guest's own runs, if its `approvers` let them."""
    request = await approvals.get(guest.org, approval)
    if not await guest_turns.owns(guest, request.first_run):
        raise SabarError("not_found", f"There is no request '{approval}'")
    if not may_decide(guest.actor, request):
        raise SabarError("forbidden", "This request is for someone else to decide")
    try:
        return shown_request(guest, await decisions.decide(guest.org, request, guest.actor, given))
    except SabarError as error:
        if (code := error.failure.code) in _REFUSALS:
            raise SabarError(code, _REFUSALS[code]) from None
        raise


def _as_event(event: ChatProgress | ChatText) -> ServerSentEvent:
    is_last = isinstance(event, ChatProgress) and event.status in ENDED
    return ServerSentEvent(event.model_dump_json(), event="run.ended" if is_last else event.type)
