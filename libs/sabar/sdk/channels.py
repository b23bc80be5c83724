"""The base classes of a channel: a kind of connection that carries messages, and its trigger."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

from sabar.blocks.providers import ProvidersWith
from sabar.blocks.triggers.channel import ChannelTrigger
from sabar.blocks.triggers.events import Event
from sabar.blocks.triggers.push import PushRequest, PushTrigger, Reply
from sabar.contracts.base import Json
from sabar.contracts.channels import Button, Speaker
from sabar.contracts.failures import SabarError
from sabar.contracts.web import Download
from sabar.sdk.connections import CheckReport, ConnectionKind
from sabar.sdk.mail import Attachment
from sabar.sdk.network import Network

MESSAGES = "messages"
"""The feature of every `ChannelKind`."""
CHANNELS = ProvidersWith(MESSAGES)


@dataclass(frozen=True, slots=True)
class ChannelMessage:
    """A message to send or, once `parts` has formatted it, one request's worth of it."""

    text: str = ""
    files: Sequence[Attachment] = ()
    buttons: Sequence[Button] = ()
    plain: bool = False
    """The text is not Markdown, and must be shown exactly as it is."""
    last_heard: float | None = None
    """For the `send` of a kind that `has_window`: the latest `Event.sent_at` from the address."""


@dataclass(frozen=True, slots=True)
class Pace:
    """One of the service's rate limits. Sabar keeps to it over all replicas."""

    scope: str
    """What it counts for, such as a chat's id. Empty for the whole connection."""
    messages: int
    seconds: float


@dataclass(frozen=True, slots=True)
class Completion:
    """What a message lacked when it arrived."""

    speaker: Speaker | None = None
    """With the name and address that the service gives."""
    member_email: str | None = None
    """An address that the service vouches for. The member who has it is taken to be the sender."""
    text: str | None = None
    """In place of the text that it came with."""
    files: Sequence[Download] = ()
    voice: Download | None = None
    """A voice note, which the trigger may have transcribed."""
    unread: Mapping[str, str] = field(default_factory=dict)
    """By file name, why it could not be fetched. The agent is told."""


class ChannelKind(ConnectionKind):
    """A connection to a service in which people chat.

    An `address` is any JSON by which the kind finds a chat or a thread again. It holds no secret.
    """

    features = frozenset({MESSAGES})
    names_people: ClassVar[bool] = True
    has_buttons: ClassVar[bool] = True
    has_window: ClassVar[bool] = False
    """What it may send depends on how long ago the person last wrote."""
    secrets_to_receive: ClassVar[tuple[str, ...]] = ()
    """The optional secrets that `receive` needs. A trigger's test fails if one is not set."""

    async def receive(self, request: PushRequest) -> Reply:
        """Verify a request, and give its messages and presses as events. It must call nobody."""
        raise SabarError("not_found", "This kind of connection takes no requests")

    async def subscribe(self, url: str | None, network: Network) -> CheckReport:
        """Have the service call this address or, with None, none, if it has an API for that."""
        return CheckReport()

    async def complete(
        self, speaker: Speaker, address: Json, pending: Json, network: Network
    ) -> Completion:
        """Fetch what an event's `pending` names. After a crash it is called again."""
        return Completion()

    @abstractmethod
    def address_of(self, to: str) -> Json:
        """Read what an author wrote as `to`. Raise `invalid_setting` if it names no chat."""

    def private_address(self, speaker: Speaker, address: Json) -> Json:
        """Give the address at which only this person reads. `address` is where they last wrote."""
        return self.address_of(speaker.id)

    @abstractmethod
    def parts(self, message: ChannelMessage, address: Json) -> Sequence[ChannelMessage]:
        """Format a message, and split it to fit. The same message must give the same parts."""

    def paces(self, address: Json) -> Sequence[Pace]:
        """The limits that each part sent to this address counts against."""
        return ()

    @abstractmethod
    async def send(self, part: ChannelMessage, address: Json, key: str, network: Network) -> Json:
        """Send one part, and give what identifies it. `key` is the same each time it is tried.

        When the service asks to wait, raise `THROTTLED` with `retry_after`.
        """

    async def acknowledge(
        self, speaker: Speaker, address: Json, pending: Json, text: str, network: Network
    ) -> bool:
        """Answer a press with plain text that only the presser sees. False if it cannot."""
        return False

    async def remove_buttons(self, sent: Json, address: Json, text: str, network: Network) -> bool:
        """Put plain text in place of a sent part and its buttons. False if it cannot."""
        return False


class PushChannel(ChannelTrigger, PushTrigger):
    """A channel whose service calls `/hooks/{org}/{path}`. Its kind reads the requests."""

    connection: str

    def channel_connection(self) -> str:
        return self.connection

    def accepts(self, event: Event) -> bool:
        """Whether a message starts a run. Presses are always taken."""
        return True

    async def receive(self, request: PushRequest) -> Reply:
        kind = request.connection(self.connection, ChannelKind)  # type: ignore[type-abstract]
        reply = await kind.receive(request)
        wanted = [each for each in reply.events if each.pressed or self.accepts(each)]
        return replace(reply, events=wanted)
