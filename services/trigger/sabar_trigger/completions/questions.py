"""A workflow's question, for a client that keeps the conversation and names none."""

import hashlib

from sabar.contracts.access import Actor
from sabar.contracts.approvals import ApprovalRequest
from sabar.contracts.runs import AwaitedCall
from sabar.contracts.transcript import AssistantMessage, UserMessage
from sabar.engine.machine.state import RunState
from sabar.engine.machine.views import awaited_by
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.runs.approval_decisions import answer_in_chat
from sabar_trigger.completions.messages import Dialogue

_MOST_QUESTIONS = 50


def threads_of(workflow: str, actor: Actor, dialogue: Dialogue) -> list[str]:
    """One for each user message. It stands for that message, the earlier ones, and their sender."""
    digest, threads = hashlib.sha256(actor.id.encode()), []
    for message in (*dialogue.history, dialogue.message):
        if isinstance(message, UserMessage):
            digest.update(hashlib.sha256(message.text.encode()).digest())
            threads.append(f"{workflow}#{digest.hexdigest()}")
    return threads


async def answer_question(
    platform: Platform, org: str, threads: list[str], actor: Actor, dialogue: Dialogue, id_: str
) -> ApprovalRequest | None:
    """If the message before the last is an open question, this answers it."""
    before = dialogue.history[-1] if dialogue.history else None
    if not isinstance(before, AssistantMessage):
        return None
    for question in await platform.approvals.questions(org, threads[-_MOST_QUESTIONS:-1], id_):
        shown = question.message.strip() in before.text
        if shown and await answer_in_chat(
            platform, org, question, actor, dialogue.message.text, id_
        ):
            return question
    return None


def what_it_awaits(state: RunState) -> str:
    return "\n\n".join(dict.fromkeys(map(_in_words, awaited_by(state))))


def _in_words(awaited: AwaitedCall) -> str:
    if awaited.kind == "question":
        return awaited.message
    if awaited.kind == "function":
        return f"The run {awaited.run_id} awaits the result of '{awaited.tool}'."
    about = f"'{awaited.tool}'" if awaited.tool else awaited.message or "This"
    return f"{about} (awaits approval: {awaited.approval})"
