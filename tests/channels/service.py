"""What the contract suite needs of a chat service: people who write, and what they then read."""

import asyncio
from abc import ABC, abstractmethod
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Person:
    number: int
    name: str


FIRST, SECOND = Person(1, "First Person"), Person(2, "Second Person")


@dataclass
class Sent:
    """A message that the service took from Sabar."""

    text: str
    files: dict[str, bytes] = field(default_factory=dict)
    buttons: dict[str, str] = field(default_factory=dict)
    """References by label."""


class Cut:
    """Holds one of Sabar's messages, either before the service takes it or before it says so."""

    def __init__(self, after_parts, *, taken):
        self.after_parts, self.taken = after_parts, taken
        self.reached, self.released = asyncio.Event(), asyncio.Event()


class ChatService(ABC):
    """One service. A subclass passes each message that Sabar sends through `take`."""

    channel: str
    trigger: dict
    """The settings of its trigger."""
    longest: int | None
    """The characters that one message may have."""
    has_buttons = True

    def __init__(self):
        self.refusals = 0
        """How many of the next messages get a 429, or the protocol's like."""
        self.cut = None

    async def take(self, accept, refuse):
        """Return what `accept()` does, unless a test has asked for a refusal or a cut."""
        if self.refusals:
            self.refusals -= 1
            return await refuse()
        cut = self.cut
        if cut is None or cut.after_parts:
            if cut:
                cut.after_parts -= 1
            return await accept()
        self.cut = None
        answer = await (accept if cut.taken else refuse)()
        cut.reached.set()
        await cut.released.wait()
        return answer

    @abstractmethod
    async def connect(self, user):
        """Create the connections that `trigger` names."""

    async def published(self):
        """Wait until messages start runs, as a poll's do only after its first."""
        return

    @abstractmethod
    def id_of(self, person):
        """Their `{event.user.id}`."""

    @abstractmethod
    async def say(self, person, text, files=None):
        """Write in the person's one conversation. Return what `redeliver` needs."""

    @abstractmethod
    async def redeliver(self, delivery):
        """Deliver a message again, as the service does when it has missed the acknowledgement."""

    @abstractmethod
    async def forge(self, person, text):
        """Send what the service did not, and assert how Sabar turns it away."""

    @abstractmethod
    async def echo(self, person):
        """Deliver Sabar's own last message back to it, if the service can do such a thing."""

    @abstractmethod
    async def read(self, person):
        """List what Sabar has sent to the person's conversation, as `Sent`, oldest first."""

    async def press(self, person, reference):
        raise NotImplementedError
