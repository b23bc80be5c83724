"""Put a request into words, for its e-mail, its page and its channel."""

import json
import re
import unicodedata

from sabar.contracts.approvals import ApprovalRequest, Choice
from sabar.contracts.base import Json
from sabar.i18n.translator import Translator

_CHOICES = {"retry": "Run it again", "done": "Mark it done", "fail": "Fail the run"}
_SPEAKER_KEY = re.compile(r"(?:@[^:]*:)?(?P<channel>[^:]+):[^:]*:(?P<id>.+)", re.DOTALL)
_LONGEST_NAME = 60


def title(request: ApprovalRequest) -> str:
    titles = {
        "tool": f"{request.workflow} asks to run {request.tool}",
        "step": f"{request.workflow} asks for approval",
        "question": f"{request.workflow} has a question",
        "outcome": f"Did {request.tool} run in {request.workflow}?",
    }
    return " ".join(titles[request.kind].split())


def word(reader: Translator, english: str) -> str:
    return reader.say(reader.term("notice page", english))


def choice(reader: Translator, decision: Choice) -> str:
    return word(reader, _CHOICES.get(decision, decision.capitalize()))


def outcome(reader: Translator, request: ApprovalRequest, *, named: bool = True) -> str:
    """Say how a request ended. One that is past its time may not have been marked so yet."""
    status = "expired" if request.status == "pending" else request.status
    decider = request.verdict.by if named and request.verdict else None
    by = f" {word(reader, 'by')} {decider.name}" if decider else ""
    return f"{word(reader, status.capitalize())}{by}."


def message(reader: Translator, request: ApprovalRequest) -> str:
    """Give a request's message. Only that of an `outcome` is Sabar's own, and is translated."""
    return reader.say(request.message) if request.kind == "outcome" else request.message


def asker(request: ApprovalRequest) -> str | None:
    """Name the person who started the run, since a tool may act for them without an argument.

    Someone in a channel chooses their own name, so it is quoted, and followed by their account.
    """
    if (actor := request.started_by) is None:
        return None
    name = " ".join(actor.name.split())[:_LONGEST_NAME]
    if actor.kind == "user":
        return name
    if actor.kind == "visitor" and (key := _SPEAKER_KEY.fullmatch(actor.id)):
        return f"{exactly(name)} ({key['channel']}, {exactly(key['id'])[1:-1]})"
    return None


def facts(reader: Translator, request: ApprovalRequest) -> list[tuple[str, str]]:
    given = (
        ("Asked by", asker(request)),
        ("Tool", request.tool),
        ("Effect", request.effect and word(reader, request.effect)),
        ("Workflow", request.workflow),
        ("Run", request.run_id),
        ("Expires", f"{request.expires_at:%Y-%m-%d %H:%M} UTC"),
    )
    return [(word(reader, name), value) for name, value in given if value]


def exactly(value: Json) -> str:
    """Write a value as JSON, with invisible and direction-changing characters escaped."""
    text = json.dumps(value, indent=2, ensure_ascii=False)
    hidden = {sign for sign in set(text) if unicodedata.category(sign) in ("Cf", "Zl", "Zp")}
    return text.translate({ord(sign): json.dumps(sign)[1:-1] for sign in hidden})
