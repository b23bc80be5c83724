"""Conversations, their turns, and the history that agents remember."""

from datetime import datetime
from operator import not_
from typing import Annotated

from pydantic import Field

from sabar.contracts.base import Contract
from sabar.contracts.runs import AwaitedCall, Post, RunError, RunStatus, Write
from sabar.contracts.transcript import ChatMessage
from sabar.contracts.values import FileRef

ConversationId = Annotated[str, Field(pattern=r"^[\w@+][\w@+.:=-]{0,199}$")]
"""Chosen by the caller, within one workflow."""


class ConversationRef(Contract):
    """Identifies a conversation within its organisation."""

    workflow: str
    conversation: str

    @property
    def key(self) -> str:
        return f"{self.workflow}/{self.conversation}"


class Turn(Contract):
    conversation: str
    number: int


class HistorySource(Contract):
    """Where to read a pass's history: under a memory node or else in the conversation."""

    memory: str | None
    key: str
    window: int
    """0 for a pass that reads no history, and only waits for its turn."""
    stored_as: str | None = Field(None, exclude_if=not_)
    """The name that the memory's turns are stored under, if its node was renamed."""
    ordered: bool = Field(False, exclude_if=not_)
    """The conversation already makes this memory's passes take turns, so they need no queue."""


class Conversation(Contract):
    id: str
    workflow: str
    title: str
    """The start of its first message."""
    created_at: datetime
    updated_at: datetime


class TurnView(Contract):
    turn: int
    run_id: str
    status: RunStatus
    message: str
    attachments: tuple[FileRef, ...] = ()
    posts: tuple[Post, ...] = ()
    awaiting: tuple[AwaitedCall, ...] = ()
    reply: str | None = None
    partial_reply: str | None = None
    """What had been streamed of its answer when it was stopped."""
    writes: tuple[Write, ...] = ()
    """What a turn that failed or was stopped had already done."""
    error: RunError | None = None
    created_at: datetime


class RememberedTurn(Contract):
    run_id: str
    key: str
    messages: tuple[ChatMessage, ...]
    note: str | None = None
    """For a turn that failed or was stopped: what the model is told after its messages."""
    created_at: datetime


# Names from earlier releases.
Recall = HistorySource
Thread = ConversationRef
