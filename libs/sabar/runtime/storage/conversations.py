"""Conversations. A turn is a run's summary, so one write both accepts it and gives it its place."""

import asyncio
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple
from weakref import WeakValueDictionary

from pydantic_core import from_json, to_json
from pymongo.errors import DuplicateKeyError

from sabar.contracts.base import Json
from sabar.contracts.conversations import Conversation, ConversationRef, Turn, TurnView
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import StartRun
from sabar.contracts.pages import Page
from sabar.contracts.runs import ENDED
from sabar.contracts.transcript import AssistantMessage, ChatMessage, TextPart, UserMessage
from sabar.contracts.values import Output
from sabar.engine.agent.document_files import unread
from sabar.engine.agent.prompts import shortened, user_message
from sabar.engine.agent.unfinished_turns import (
    assistant_message,
    must_be_remembered,
    note_on,
    tool_writes,
    with_note,
)
from sabar.engine.machine.state import RunState
from sabar.engine.machine.views import awaited_by, partial_reply_of, posts_of, writes_left_by
from sabar.runtime.storage.blobs import Blobs
from sabar.runtime.storage.database import Database, Document
from sabar.runtime.storage.recent_turns import PastTurn, RecentTurns, in_order, with_stable_start
from sabar.runtime.storage.run_log import RunLog
from sabar.runtime.storage.summaries import Summaries, in_time_order
from sabar.runtime.storage.summaries.scheduling import backlog_of

_TITLE_CHARS = 100


class StoredTurn(NamedTuple):
    start: StartRun
    bulk: bool
    """It waits in its workflow's backlog."""


class Conversations:
    """The store of conversations and their turns."""

    def __init__(self, database: Database, blobs: Blobs, summaries: Summaries, log: RunLog) -> None:
        self._table = database.table("conversations")
        self._blobs = blobs
        self._summaries = summaries
        self._log = log
        self._turns = summaries.turns
        self._recent = RecentTurns()
        self._storing = WeakValueDictionary[tuple[str, str, str], asyncio.Lock]()

    async def prepare(self) -> None:
        await self._table.unscoped.create_index(["org", "workflow", "order"])
        await self._turns.prepare()

    async def store_turn(
        self, start: StartRun, conversation: str, *, bulk: bool = False
    ) -> StoredTurn | None:
        """Store a run as the conversation's next turn. None if that run already exists.

        With `bulk`, it joins the backlog, unless it is behind a turn, whose place it then takes.
        """
        # Of the turns that race for a number only one wins, so a flood would cost its square.
        key = (start.org, start.origin.workflow, conversation)
        async with self._storing.setdefault(key, asyncio.Lock()):
            return await self._store_turn(start, conversation, bulk=bulk)

    async def _store_turn(
        self, start: StartRun, conversation: str, *, bulk: bool
    ) -> StoredTurn | None:
        org, origin = start.org, start.origin
        message = Output.of(origin.event.get("body")).raw
        said = {"message": message, "attachments": origin.event.get("attachments", [])}
        packed = await self._blobs.pack(org, start.run, to_json(said))
        number, _ = await asyncio.gather(
            self._turns.next_number(org, origin.workflow, conversation),
            self._touch(org, origin.workflow, conversation, message),
        )
        while True:
            turn = Turn(conversation=conversation, number=number)
            start = start.model_copy(update={"origin": origin.model_copy(update={"turn": turn})})
            more = {"conversation": conversation, "turn": number, "said": packed}
            more |= {"masks": origin.masking.table} if origin.masking else {}
            queues = bulk and not await self.is_behind(org, origin.workflow, turn)
            if bulk and not queues:
                more["turn_backlog"] = backlog_of(org, origin.workflow)
            if await self._summaries.create(start, bulk=queues, more=more):
                return StoredTurn(start, queues)
            if await self._summaries.is_written(org, start.run):
                await self._blobs.discard(packed)
                return None
            number = await self._turns.next_number(org, origin.workflow, conversation)

    async def amend_turn(
        self, org: str, run: str, message: str, attachments: list[Json], *, answered: str | None
    ) -> None:
        """Store a channel's message as it is once complete. An answer is left out of histories."""
        said = to_json({"message": message, "attachments": attachments})
        fields: Document = {"said": await self._blobs.pack(org, run, said)}
        fields |= {"files": [each["file"] for each in attachments]} if attachments else {}
        fields |= {"answered": answered} if answered else {}
        await self._turns.amend(org, run, fields)

    async def is_behind(self, org: str, workflow: str, turn: Turn) -> bool:
        """Whether an earlier turn is still at work. One that waits for a person is not."""
        return await self._turns.is_behind(org, workflow, turn)

    async def next_in_line(self, org: str, workflow: str, conversation: str) -> str | None:
        """Give the first queued run of a conversation."""
        return await self._turns.first_queued(org, workflow, conversation)

    async def unfinished(self, org: str, workflow: str, conversation: str) -> list[str]:
        """List the runs at work or, with none, those that wait for a person. Latest first."""
        return await self._turns.unfinished(org, workflow, conversation)

    async def transcript(
        self, org: str, workflow: str, before: Turn, window: int, room: int, agent: str
    ) -> tuple[ChatMessage, ...]:
        """Give the latest whole turns that fit, as the given agent is to read them.

        A failed turn is left out, since its message could fail the next too, unless it wrote or
        asked for an approval.
        """
        turns, is_full = await self._recent.read(
            (org, workflow, before.conversation, agent),
            self._turns.before(org, workflow, before),
            partial(self._past_turn, agent),
            window + 1,
            room,
        )
        is_cut = is_full or len(turns) > window
        return in_order(with_stable_start(turns[:window]) if is_cut else turns)

    async def _past_turn(self, agent: str, run: Document) -> PastTurn:
        state = await self._state(run)
        said = _messages(await self._view(run, state), state, agent)
        if "masks" in run:
            # A turn that a masked run started has the tokens of that run's table.
            masks = {"masks": run["masks"]}
            said = tuple(m.model_copy(update=masks) if m.role == "user" else m for m in said)
        # A retry may have begun since the summary was read.
        has_ended = run["status"] in ENDED and (state is None or state.ended)
        return PastTurn(run["_id"], said, sum(map(_length, said)), has_ended)

    async def mark_ended(self, state: RunState) -> None:
        """Mark whether later turns need a note on a turn that has ended, to spare reading its log.

        Call it before the summary says that the turn has ended.
        """
        if not (state.origin and state.origin.turn) or state.status == "cancelled":
            return
        failed = state.status == "failed"
        needed = must_be_remembered(state) if failed else note_on(state) is not None
        if needed or failed:
            await self._turns.set_needs_note(state.org, state.run, needed=needed)

    async def exists(self, org: str, workflow: str, conversation: str) -> bool:
        query = {"_id": f"{org}/{workflow}/{conversation}"}
        return await self._table.of(org).get(query, {"_id": 1}) is not None

    async def get(self, org: str, workflow: str, conversation: str) -> Conversation:
        document = await self._table.of(org).get({"_id": f"{org}/{workflow}/{conversation}"})
        if document is None:
            raise SabarError("not_found", f"'{workflow}' has no conversation '{conversation}'")
        return Conversation.model_validate(document)

    async def page(
        self, org: str, workflow: str, after: str | None, limit: int, prefix: str = ""
    ) -> Page[Conversation]:
        query: Document = {"workflow": workflow}
        if prefix:
            query["_id"] = {"$regex": "^" + re.escape(f"{org}/{workflow}/{prefix}")}
        found, cursor = await self._table.of(org).page(
            query, None, by="order", after=after, limit=limit, descending=True
        )
        return Page(items=[Conversation.model_validate(each) for each in found], next=cursor)

    async def turns(
        self, org: str, workflow: str, conversation: str, after: int | None, limit: int
    ) -> Page[TurnView]:
        found, cursor = await self._turns.page(org, workflow, conversation, after, limit)
        items = [await self._view(run, await self._state(run)) for run in found]
        return Page(items=items, next=cursor)

    async def erase(self, org: str, threads: Sequence[ConversationRef]) -> None:
        ids = [f"{org}/{thread.key}" for thread in threads]
        await self._table.of(org).delete({"_id": {"$in": ids}})

    async def drop_title(self, org: str, thread: ConversationRef) -> None:
        """Clear a conversation's title, which quotes its first message."""
        await self._table.of(org).update({"_id": f"{org}/{thread.key}"}, {"$set": {"title": ""}})

    async def _touch(self, org: str, workflow: str, conversation: str, message: str) -> None:
        now, title = time.time(), " ".join(message[: _TITLE_CHARS * 2].split())[:_TITLE_CHARS]
        change = {
            "$set": {"order": in_time_order(), "updated_at": now},
            "$setOnInsert": {
                "id": conversation,
                "workflow": workflow,
                "title": title,
                "created_at": now,
            },
        }
        with suppress(DuplicateKeyError):  # Another first message made it this very moment.
            query = {"_id": f"{org}/{workflow}/{conversation}"}
            await self._table.of(org).update(query, change, upsert=True)

    async def _state(self, run: Document) -> RunState | None:
        """Load a turn's state from its log. None if its summary says all that is needed."""
        # A failed turn with no mark was stored by a release that made none.
        needs_note = run.get("needs_note", run["status"] == "failed")
        if needs_note or run.get("posted") or run["status"] not in ("succeeded", "failed"):
            return await self._log.load(run["org"], run["_id"])
        return None

    async def _view(self, run: Document, state: RunState | None) -> TurnView:
        said = from_json(await self._blobs.unpack(run["org"], run["said"]))
        reply = run.get("reply") and from_json(await self._blobs.unpack(run["org"], run["reply"]))
        if state:
            said |= {"posts": posts_of(state), "awaiting": awaited_by(state)}
            said |= {"partial_reply": partial_reply_of(state), "writes": writes_left_by(state)}
        return TurnView.model_validate({**run, **said, "run_id": run["_id"], "reply": reply})


def _messages(turn: TurnView, state: RunState | None, agent: str) -> tuple[ChatMessage, ...]:
    failed = turn.status == "failed"
    if failed and not (state and must_be_remembered(state)):
        return ()
    message = user_message(turn.message, [f.model_dump() for f in turn.attachments], images=True)
    if documents := unread(turn.attachments):
        message = UserMessage(parts=(*message.parts, *documents))
    posts = (
        (UserMessage if post.role == "user" else AssistantMessage)(
            parts=(TextPart(text=post.text),)
        )
        for post in turn.posts
        if post.text
    )
    note = note_on(state) if state else None
    calls = tool_writes(state, agent) if state and note else ()
    said = shortened(message) if failed else message, *posts, *calls, *assistant_message(turn.reply)
    return with_note(said, note)


def _length(message: ChatMessage) -> int:
    calls = message.tool_calls if isinstance(message, AssistantMessage) else ()
    return len(message.text) + sum(len(call.arguments) for call in calls)
