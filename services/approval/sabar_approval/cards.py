"""Put a request into plain text for a channel."""

from dataclasses import dataclass

from sabar.contracts.approvals import ApprovalRequest
from sabar.i18n.translator import Translator
from sabar_approval import messages

_SHOWN_CHARS = 3000
_CARD_CHARS = 800
"""Fits in the one message that carries the buttons, and in the one that then replaces it."""


@dataclass(frozen=True)
class Card:
    text: str
    """What the buttons go under."""
    before: str = ""
    """Details that are too long for that, and so are a message of their own."""
    is_cut: bool = False


def question_card(reader: Translator, request: ApprovalRequest) -> Card:
    if len(request.message) <= _CARD_CHARS:
        return Card(request.message)
    return Card(reader.say("Choose an answer, or type another."), request.message)


def question_text(request: ApprovalRequest) -> str:
    """A question whose choices cannot be buttons."""
    return _paragraphs(request.message, "\n".join(f"- {each}" for each in request.choices))


def request_card(
    reader: Translator,
    request: ApprovalRequest,
    page: str | None,
    *,
    with_facts: bool,
    is_shared: bool = False,
) -> Card:
    """`page` is where the web app shows the request whole. In a shared place, it says who asked."""
    colon = reader.typography.joints.get(": ", ": ")
    title = reader.say(messages.title(request))
    message = messages.message(reader, request)
    arguments = "" if request.arguments is None else messages.exactly(request.arguments)
    facts = "\n".join(map(colon.join, messages.facts(reader, request))) if with_facts else ""
    if is_shared and not with_facts and (asker := messages.asker(request)):
        facts = colon.join((messages.word(reader, "Asked by"), asker))
    details = _paragraphs(
        "\n".join(filter(None, (facts, page if with_facts else None))),
        _cut(message),
        arguments and f"Arguments{colon.rstrip(' ')}\n{_cut(arguments)}",
    )
    unseen = sum(max(len(each) - _SHOWN_CHARS, 0) for each in (message, arguments))
    # The author's own words are all that a person in a chat needs to read.
    is_titled = with_facts or request.kind != "step" or not message
    if not unseen and len(whole := _paragraphs(title * is_titled, details)) <= _CARD_CHARS:
        return Card(whole)
    # Other messages may come between the two, so both name the request.
    heading, warning = f"{title}\n{request.id}", ""
    if unseen:
        warning = reader.say(
            f"This request is cut short: {unseen:,} characters are not shown. "
            "Read it whole in Sabar before you decide."
        )
        warning += f"\n{page}" if page else ""
    return Card(_paragraphs(heading, warning), _paragraphs(heading, details), bool(unseen))


def _cut(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}…"


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
