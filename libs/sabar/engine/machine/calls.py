"""The kinds of call that a step can wait for, and what differs between them.

The log has one fact for them all, `CallSent`. `fold_calls.call_from` tells its kind, once.
"""

from typing import assert_never

from sabar.contracts.approvals import PersonRequest
from sabar.contracts.guardrails import JudgePrompt, ScreeningRequest
from sabar.contracts.messages import Action
from sabar.contracts.runs import AwaitedCall
from sabar.contracts.subjects import Queue
from sabar.contracts.transcript import ModelChoice
from sabar.engine.machine.records import Struct


class Deferral(Struct, frozen=True):
    """A worker has stored the call as a request or a child run, and a signal will end it."""

    awaiting: tuple[AwaitedCall, ...] = ()
    """The request, or what the child run awaits from outside."""
    paused: bool = False
    """The child run is paused, or awaits a run that is."""


class BaseCall(Struct, frozen=True, kw_only=True):
    id: str
    """The same for every attempt."""
    attempt: int
    node: str
    """The step's own node, or the model, memory or tool that it uses."""
    queue: Queue | None
    """None if no worker serves it."""
    timeout: float
    sent_at: float
    deferral: Deferral | None = None


class ModelCall(BaseCall, frozen=True, kw_only=True):
    """Ask the model of an agent, or of an evaluation's judge, for the pass's next message."""


class MemoryCall(BaseCall, frozen=True, kw_only=True):
    """Store a finished pass in its memory."""


class ScreeningCall(BaseCall, frozen=True, kw_only=True):
    """Have the guardrail service check, mask or unmask text."""

    screen: ScreeningRequest


class GuardrailModelCall(BaseCall, frozen=True, kw_only=True):
    """Put one of the guardrail service's questions to a model."""

    question: JudgePrompt
    choice: ModelChoice


class ListingCall(BaseCall, frozen=True, kw_only=True):
    """Ask a tool node, such as an MCP server, which tools it offers."""

    action: Action


class ReadingCall(BaseCall, frozen=True, kw_only=True):
    """Have the tool executor read a document that a pass was given."""

    action: Action


class PersonCall(BaseCall, frozen=True, kw_only=True):
    """Ask a person for an approval, an answer, or the outcome of a write that is in doubt."""

    ask: PersonRequest


class ActionCall(BaseCall, frozen=True, kw_only=True):
    """Run a block: as a tool if the step has a pass, else as the step itself.

    Its subclasses say who runs it.
    """

    action: Action

    @property
    def name(self) -> str:
        return qualified_name(self.node, self.action.offer)


class WorkerCall(ActionCall, frozen=True, kw_only=True):
    """The tool executor runs it or, for a provider's own tool, the model gateway."""


class ChildRunCall(ActionCall, frozen=True, kw_only=True):
    """Another workflow runs it."""


class FunctionCall(ActionCall, frozen=True, kw_only=True):
    """The API's caller runs it, and posts the result."""


class SimulatedCall(ActionCall, frozen=True, kw_only=True):
    """Nobody runs it: in an evaluation, the next fact gives its result."""


Call = (
    ModelCall
    | MemoryCall
    | ScreeningCall
    | GuardrailModelCall
    | ListingCall
    | ReadingCall
    | PersonCall
    | WorkerCall
    | ChildRunCall
    | FunctionCall
    | SimulatedCall
)


def qualified_name(node: str, offer: str) -> str:
    """Name a tool for people: `node/offer` if its node offers several, else `node`."""
    return f"{node}/{offer}" if offer else node


def outlasts_deadline(call: Call) -> bool:
    """True if the step waits for this call even once its own timeout has passed."""
    match call:
        case ModelCall() | MemoryCall() | ScreeningCall() | GuardrailModelCall():
            return False
        case WorkerCall():
            return call.action.writes  # Leaving it would lose its outcome.
        case PersonCall():
            return call.ask.kind == "outcome"
        case ChildRunCall() | ListingCall():
            return call.queue == Queue.CHILDREN  # A child run has the deadline as its own.
        case ReadingCall() | FunctionCall() | SimulatedCall():
            return False
        case _:
            assert_never(call)


def waits_outside(call: Call) -> bool:
    """True if the result is up to a person, the API's caller or a child run."""
    match call:
        case PersonCall() | FunctionCall() | ChildRunCall():
            return True
        case ModelCall() | MemoryCall() | ScreeningCall() | GuardrailModelCall():
            return False
        case ListingCall() | ReadingCall() | WorkerCall() | SimulatedCall():
            return False
        case _:
            assert_never(call)


def may_be_billed(call: Call, *, children: bool) -> bool:
    """True if a model provider may charge for the call. With `children`, a child run's count."""
    match call:
        case ModelCall() | GuardrailModelCall():
            return True
        case WorkerCall():
            return call.queue == Queue.HOSTED
        case ChildRunCall():
            return children
        case MemoryCall() | ScreeningCall() | ListingCall() | ReadingCall():
            return False
        case PersonCall() | FunctionCall() | SimulatedCall():
            return False
        case _:
            assert_never(call)
