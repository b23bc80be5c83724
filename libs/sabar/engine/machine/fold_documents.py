"""Fold the facts about the documents that a pass reads."""

from collections.abc import Iterable

from sabar.contracts import facts as f
from sabar.contracts.transcript import AssistantMessage, ChatMessage, DocumentPart, UserMessage
from sabar.engine.machine.records import replace
from sabar.engine.machine.state import Pass


def with_first_documents(agent: Pass) -> Pass:
    """Note the documents that a pass begins with, the latest message's first."""
    messages = reversed((*agent.history, *agent.transcript))
    found = [each for m in messages if isinstance(m, UserMessage) for each in m.documents]
    if not found:
        return agent
    # Those that a memory has kept count against the history's limit instead.
    return replace(agent, unread=_unread(found))


def with_found(agent: Pass, fact: f.DocumentsFound) -> Pass:
    result = agent.transcript[-1].model_copy(update={"documents": fact.documents})
    transcript = (*agent.transcript[:-1], result)
    return replace(
        agent, transcript=transcript, unread=_unread(fact.documents), document_room=fact.room
    )


def with_read(agent: Pass, fact: f.DocumentRead) -> Pass:
    asked, read = agent.unread[0], fact.document

    def filled(message: ChatMessage) -> ChatMessage:
        if isinstance(message, AssistantMessage) or asked not in message.documents:
            return message
        field = "parts" if isinstance(message, UserMessage) else "documents"
        parts = tuple(read if each == asked else each for each in getattr(message, field))
        return message.model_copy(update={field: parts})

    return replace(
        agent,
        history=tuple(map(filled, agent.history)),
        transcript=tuple(map(filled, agent.transcript)),
        unread=agent.unread[1:],
        document_chars=agent.document_chars + len(read.text or ""),
    )


def _unread(documents: Iterable[DocumentPart]) -> tuple[DocumentPart, ...]:
    return tuple(each for each in documents if each.text is None)
