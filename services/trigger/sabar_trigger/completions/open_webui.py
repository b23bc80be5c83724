"""Recognise the prompts that Open WebUI sends by itself, for a chat's title, tags and the like.

They go to the chat's own model and quote the user's messages, so a workflow could act on those
again. Open WebUI marks them with no header or field, which leaves the shape of its templates.
"""

import re

from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.values import as_text
from sabar_trigger.completions.messages import CompletionRequest, Dialogue

NOTICE = (
    "Sabar did not run the workflow on this background prompt from Open WebUI, because it could "
    "repeat the chat's actions. In Open WebUI, open Admin Panel > Settings > Interface and set "
    "External Task Model to a model that has no tools"
)

_HEADING, _HISTORY = "### Task:", "<chat_history>"
_LONGEST_TEMPLATE = 5000
_TITLE_CHARS = 60
_ANSWER_FIELD = re.compile(r'\{\s{0,9}"(title|tags|follow_ups|queries|prompt|text)"\s?:')
_SPEAKER = re.compile(r"^(USER|ASSISTANT|SYSTEM): ", re.MULTILINE)
_UNANSWERABLE = re.compile(
    r"### Task:\s+Summarize the conversation .{0,40}compacted"
    r"|You have been provided with a set of responses from various models"
    r"|Your task is to reflect the speaker's likely facial expression"
    r"|Create a concise, 3-5 word title with an emoji as a title for the"
)


def background_answer(asked: CompletionRequest, dialogue: Dialogue) -> str | None:
    """Return a harmless answer to a background prompt, or None for a person's message.

    Raises for a background prompt that has no harmless answer, such as a request for a summary.
    """
    text = dialogue.message.text.lstrip()
    is_alone = sum(each.role not in ("system", "developer") for each in asked.messages) == 1
    fields = _fields(text, dialogue) if is_alone else None
    if _UNANSWERABLE.match(text[:_LONGEST_TEMPLATE]) or (fields and asked.stream):
        raise SabarError("unsupported_content", NOTICE)
    return as_text(fields | {"notice": NOTICE}) if fields else None


def _fields(text: str, dialogue: Dialogue) -> dict[str, Json] | None:
    chooses_tools = any(each.text.startswith("Available Tools:") for each in dialogue.history)
    if chooses_tools and text.startswith(("Query: ", "History:\n")):
        return {"tool_calls": []}
    template, has_history, history = text.partition(_HISTORY)
    # A person's question about their documents has the same heading, and a <context>.
    if not (text.startswith(_HEADING) and has_history) or "<context>" in template:
        return None
    if not (field := _ANSWER_FIELD.search(template[:_LONGEST_TEMPLATE])):
        return None
    turns = _SPEAKER.split(history.partition("</chat_history>")[0])[1:]
    said = [
        words.strip() for who, words in zip(turns[::2], turns[1::2], strict=True) if who == "USER"
    ]
    first, last = (said[0], said[-1]) if said else ("", "")
    answers: dict[str, Json] = {
        "title": " ".join(first[:_TITLE_CHARS].split()) + "…" * (len(first) > _TITLE_CHARS),
        "tags": [],
        "follow_ups": [],
        "queries": [last] if last else [],
        "prompt": last,
        "text": "",
    }
    return {field[1]: answers[field[1]]}
