"""Keep what a reader has seen of an answer that is being stopped."""

from sabar.contracts import subjects
from sabar.contracts.failures import SabarError, TooNew
from sabar.contracts.messages import TextAsked, TextStopped
from sabar.contracts.runs import Post
from sabar.engine.machine.calls import ModelCall
from sabar.engine.machine.commands import attempt_key
from sabar.engine.machine.state import RunState, Step
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.runs.live_text import gives_the_answer
from sabar.runtime.storage.workflows import Workflows

_ANSWER_SECONDS = 1
"""Nobody answers for a call that no gateway has taken yet, and the stop must not wait long."""


class PartialReplies:
    def __init__(self, workflows: Workflows, bus: Bus) -> None:
        self._workflows = workflows
        self._bus = bus

    async def stop_streaming(self, state: RunState) -> Post | None:
        """End the stream of a chat's answer, and give the text that went out."""
        origin = state.origin
        if origin is None or origin.turn is None or not any(step.agent for step in state.running):
            return None
        try:
            plan = await self._workflows.plan(state.org, origin.definition)
        except (SabarError, TooNew):
            return None  # It must still be possible to stop the run.
        for step in state.running:
            if step.agent and not step.agent.quiet and gives_the_answer(plan, state, step):
                text = await self._text_of(state, step)
                return Post(step=step.id, role="assistant", text=text) if text.strip() else None
        return None

    async def _text_of(self, state: RunState, step: Step) -> str:
        assert step.agent is not None
        if step.agent.has_answer:
            return step.agent.transcript[-1].text
        if not isinstance(step.call, ModelCall):
            return ""
        key = attempt_key(step.call.id, step.call.attempt)
        asked = TextAsked(org=state.org, run=state.run, heard={}, stop=key)
        try:
            stopped = await self._bus.ask(subjects.TEXT_ASKED, asked, TextStopped, _ANSWER_SECONDS)
        except TooNew:
            return ""
        return stopped.text if stopped else ""
