"""Keeping what a reader has seen of an answer that is being stopped."""

from pydantic import ValidationError

from sabar.contracts import subjects
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import TextAsked, TextStopped
from sabar.contracts.runs import Post
from sabar.contracts.subjects import Queue
from sabar.engine.machine.commands import attempt_key
from sabar.engine.machine.state import RunState, Step
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.runs.live_text import gives_the_answer

_ANSWER_SECONDS = 1
"""Nobody answers for a call that no gateway has taken yet, and the stop must not wait long."""


async def stop_streaming(platform: Platform, state: RunState) -> Post | None:
    """End the stream of a chat's answer, and give the text that went out."""
    origin = state.origin
    if origin is None or origin.turn is None or not any(step.agent for step in state.running):
        return None
    try:
        plan = await platform.workflows.plan(state.org, origin.definition)
    except (SabarError, ValidationError):
        return None  # It must still be possible to stop the run.
    for step in state.running:
        if step.agent and not step.agent.quiet and gives_the_answer(plan, state, step):
            text = await _text_of(platform, state, step)
            return Post(step=step.id, role="assistant", text=text) if text.strip() else None
    return None


async def _text_of(platform: Platform, state: RunState, step: Step) -> str:
    assert step.agent is not None
    if step.agent.has_answer:
        return step.agent.transcript[-1].text
    if step.screening or not step.call or step.queue != Queue.MODELS:
        return ""
    key = attempt_key(step.call.call, step.call.attempt)
    asked = TextAsked(org=state.org, run=state.run, heard={}, stop=key)
    stopped = await platform.bus.ask(subjects.TEXT_ASKED, asked, TextStopped, _ANSWER_SECONDS)
    return stopped.text if stopped else ""
