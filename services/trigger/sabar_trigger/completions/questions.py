"""Match a message to a workflow's open question, when the client names no conversation."""

import hashlib
from dataclasses import dataclass

from sabar.contracts.access import Actor
from sabar.contracts.approvals import ApprovalRequest
from sabar.contracts.runs import AwaitedCall
from sabar.contracts.transcript import AssistantMessage, UserMessage
from sabar.engine.machine.state import RunState
from sabar.engine.machine.views import awaited_by
from sabar.runtime.runs.approval_decisions import ApprovalDecisions
from sabar.runtime.storage.approvals import Approvals
from sabar_trigger.completions.messages import Dialogue

_MAX_QUESTIONS = 50


def threads_of(workflow: str, sender: str, dialogue: Dialogue) -> list[str]:
    """Name a thread for each user message, by hashing it with the earlier ones and their sender."""
    digest, threads = hashlib.sha256(sender.encode()), []
    for message in (*dialogue.history, dialogue.message):
        if isinstance(message, UserMessage):
            digest.update(hashlib.sha256(message.text.encode()).digest())
            threads.append(f"{workflow}#{digest.hexdigest()}")
    return threads


@dataclass(frozen=True)
class Questions:
    approvals: Approvals
    decisions: ApprovalDecisions

    async def answer(
        self, org: str, threads: list[str], actor: Actor, dialogue: Dialogue, id_: str
    ) -> ApprovalRequest | None:
        """Answer the open question that the message before the last showed, if there is one."""
        before, text = dialogue.history[-1] if dialogue.history else None, dialogue.message.text
        if not isinstance(before, AssistantMessage):
            return None
        for question in await self.approvals.questions(org, threads[-_MAX_QUESTIONS:-1], id_):
            shown = question.message.strip() in before.text
            if shown and await self.decisions.answer_in_chat(org, question, actor, text, id_):
                return question
        return None


def describe_awaited(state: RunState) -> str:
    return "\n\n".join(dict.fromkeys(map(_in_words, awaited_by(state))))


def _in_words(awaited: AwaitedCall) -> str:
    if awaited.kind == "question":
        return awaited.message
    if awaited.kind == "connection":
        return f"The run {awaited.run_id} waits for a connection. {awaited.message}"
    if awaited.kind == "function":
        return f"The run {awaited.run_id} awaits the result of '{awaited.tool}'."
    about = f"'{awaited.tool}'" if awaited.tool else awaited.message or "This"
    return f"{about} (awaits approval: {awaited.approval})"
