"""Complete the message that a channel's run begins with, and send what the run says back.

Both are calls of the trigger's node: one in the trigger's own step, one in a last step. A voice
note takes three logged calls, so that its cost is in the log: fetch, transcribe and complete.
"""

from sabar.blocks.base import Outcome
from sabar.blocks.people import PersonBlock
from sabar.blocks.screens import ScreenBlock
from sabar.blocks.triggers.channel import ChannelTrigger
from sabar.blocks.triggers.voice_notes import VoiceNotes
from sabar.contracts import facts as f
from sabar.contracts import messages as m
from sabar.contracts.base import Json
from sabar.contracts.channels import RECEIVE, REPLY, Destination, Received
from sabar.contracts.failures import Failure
from sabar.contracts.subjects import Queue
from sabar.contracts.values import Output
from sabar.contracts.voice_notes import TRANSCRIBE, VoiceNote
from sabar.contracts.workflow import Retry
from sabar.engine.machine.state import RunState, Step
from sabar.engine.machine.transition import Transition
from sabar.engine.machine.views import final_context

_RETRY = Retry(times=12, delay=1, max_delay=300)
"""About 25 minutes, after which an answer is of little use."""
_VOICE_RETRY = Retry(times=2, delay=1, max_delay=10)
_TIMEOUT = 120

FAILED = "Sorry, something went wrong, and I could not answer."
_BLOCKED = "Sorry, I cannot answer that."
_DECISIONS = {
    "approved": "That was approved.",
    "rejected": "That was not approved.",
    "expired": "No reply came in time, so I stopped there.",
}


def destination_of(state: RunState) -> Destination | None:
    """Where the run's messages go. A child run asks its questions there, and posts nothing."""
    origin = state.origin
    return origin.reply_to if origin and not origin.ancestors else None


def advance(transition: Transition, step: Step) -> None:
    origin = transition.state.origin
    assert origin is not None
    if step.id != step.node:
        answer = _answer(transition.state) or Output()
        words = _in_place_of(transition, answer)
        say(transition, step, Output(raw=words) if words else answer, translated=bool(words))
        return
    assert origin.incoming is not None
    trigger = transition.plan.triggers[step.node]
    transcription = trigger.transcribe if isinstance(trigger, VoiceNotes) else None
    note = step.work if isinstance(step.work, VoiceNote) else None
    settings: dict[str, Json]
    if transcription and note and not note.ended:
        settings = transcription.model_dump() | {"file": note.file.model_dump()}
        action = m.Action(type=TRANSCRIBE, settings=settings)
        transition.send(step, step.node, Queue.HOSTED, _TIMEOUT, action)
        return
    settings = {"incoming": origin.incoming.model_dump(), "text": origin.event.get("body") or ""}
    settings |= {"transcribes": True} if transcription else {}
    settings |= {"voice": note.model_dump(mode="json")} if note else {}
    action = m.Action(type=RECEIVE, settings=settings)
    transition.send(step, step.node, Queue.NETWORK, _TIMEOUT, action)


def is_transcribing(step: Step) -> bool:
    return isinstance(step.work, VoiceNote) and not step.work.ended


def take_transcript(transition: Transition, step: Step, result: m.CallFinished) -> None:
    """Go on with or without it. The agent is told of a voice note that it cannot have."""
    assert isinstance(step.work, VoiceNote)
    if result.failure and transition.back_off(step, result.failure, _VOICE_RETRY, "call"):
        return
    heard = {"ended": True, "transcript": result.output.raw if result.output else None}
    _advance_voice_note(transition, step, step.work.model_copy(update=heard), result.failure)


def _advance_voice_note(
    transition: Transition, step: Step, note: VoiceNote, failure: Failure | None = None
) -> None:
    transition.record(
        f.VoiceNoteAdvanced(at=transition.now, step=step.id, note=note, failure=failure)
    )
    transition.ready.append(step.id)


def say(transition: Transition, step: Step, said: Output, *, translated: bool = False) -> None:
    """Send a message to the run's channel. A rare double is better than silence."""
    to = destination_of(transition.state)
    assert to is not None
    settings: dict[str, Json] = {"to": to.model_dump(), "text": said.raw}
    settings |= said.model_dump(include={"files", "citations"})
    settings |= {"translated": True} if translated else {}
    action = m.Action(type=REPLY, settings=settings, writes=True, idempotent=True)
    transition.send(step, step.node, Queue.NETWORK, _TIMEOUT, action)


def take_result(
    transition: Transition, step: Step, action: m.Action, result: m.CallFinished
) -> None:
    if failure := result.failure:
        if not transition.back_off(step, failure, _RETRY, "call"):
            transition.fail(step, failure)
    elif action.type == RECEIVE:
        assert result.output is not None
        if voice := result.output.parsed.get("voice"):
            _advance_voice_note(transition, step, VoiceNote.model_validate(voice))
        else:
            _take_message(transition, step, Received.model_validate(result.output.parsed))
    elif step.node in transition.plan.triggers:
        sent = result.output and Output(parsed=result.output.parsed)
        transition.succeed(step, Outcome(sent, aside=True))
    else:
        text = action.settings["text"]
        transition.record(f.Posted(at=transition.now, step=step.id, role="assistant", text=text))
        transition.succeed(step, Outcome(Output(raw=text)))


def _take_message(transition: Transition, step: Step, received: Received) -> None:
    trigger = transition.plan.triggers[step.node]
    if isinstance(trigger, ChannelTrigger) and trigger.language and received.speaker:
        speaker = received.speaker.model_copy(update={"language": trigger.language})
        received = received.model_copy(update={"speaker": speaker})
    transition.record(f.MessageReceived(at=transition.now, step=step.id, message=received))
    origin = transition.state.origin
    assert origin is not None
    ports = ("answered",) if received.answered else Outcome().ports
    transition.succeed(step, Outcome(Output.of(origin.event.get("body")), ports))


def starts_reply(transition: Transition) -> bool:
    """Start the step that sends the answer, once all others have ended. False if none is due."""
    state = transition.state
    if not (destination_of(state) and state.origin):
        return False
    trigger = state.origin.trigger
    step = f"{trigger}/reply"
    while step in transition.plan.nodes:
        step += "_"
    if step in state.steps or _answer(state) is None:
        return False
    transition.record(
        f.StepStarted(
            at=transition.now, step=step, node=trigger, type=REPLY, rank=0, sources=(trigger,)
        )
    )
    transition.ready.append(step)
    return True


def _in_place_of(transition: Transition, answer: Output) -> str | None:
    """Give Sabar's own words for an output that is a report to the workflow's author.

    An error has its cause, and a decision has the approver's name and the draft that they saw.
    """
    ended = (step for step in transition.state.steps.values() if step.ports)
    holders = (step for step in ended if step.context.last is answer)
    if (maker := min(holders, key=lambda step: step.rank, default=None)) is None:
        return None
    if maker.status == "failed":
        return FAILED
    block = transition.plan.nodes[maker.node].block
    if isinstance(block, ScreenBlock) and "fail" in maker.ports:
        return _BLOCKED
    return _DECISIONS.get(maker.ports[0]) if isinstance(block, PersonBlock) else None


def _answer(state: RunState) -> Output | None:
    assert state.origin is not None
    last = final_context(state).last
    # The person's own message, if no step made anything of it, is not sent back.
    if last is None or last is state.steps[state.origin.trigger].context.last:
        return None
    posted = next(iter(state.posts), None)
    if posted and posted.text == last.raw and not last.files:
        return None
    return last if last.raw.strip() or last.files else None
