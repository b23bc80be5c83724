"""Who speaks to a workflow, where its answers go, and the work that a channel leaves for later."""

from datetime import datetime
from operator import not_
from typing import Annotated, Literal

from pydantic import Field

from sabar.contracts.access import Actor
from sabar.contracts.base import Contract, Json, Relayed

RECEIVE = "sabar.receive"
"""The action that completes a channel's message. No workflow can name it, nor the next."""
REPLY = "sabar.reply"


class Speaker(Relayed):
    """The person who sent a message."""

    id: str
    """As the channel knows them, such as a Slack member's id or a phone number."""
    channel: str
    name: str = ""
    email: str | None = None
    account: str = ""
    """The workspace, bot or site within which `id` names one person."""
    verified: bool = False
    """The channel has checked `id`."""
    language: str | None = Field(None, exclude_if=not_)
    connection: str = Field("", exclude_if=not_)
    """The one that checked it. Sabar sets this field and the next, whatever a trigger gives."""
    unconfirmed: bool = Field(False, exclude_if=not_)
    """An editor set that connection up, and so could have made this person up."""
    in_input: bool = Field(False, exclude_if=not_)
    """In a child run, of someone who is not verified: its input was made from what they claim."""

    @property
    def is_vouched_for(self) -> bool:
        """Only then can they hold a grant, or act as a member."""
        return self.verified and not self.unconfirmed

    @property
    def key(self) -> str:
        """Name the person within the organisation. No unconfirmed connection can give another's."""
        return self.local_key if self.unconfirmed else f"{self.channel}:{self.account}:{self.id}"

    @property
    def local_key(self) -> str:
        """Name them within their connection. Confirming it changes nothing here."""
        within = f"@{self.connection}:" if self.connection or self.unconfirmed else ""
        return f"{within}{self.channel}:{self.account}:{self.id}"

    @property
    def visitor(self) -> Actor:
        """The person as an actor, while no member is linked to them."""
        return Actor(kind="visitor", id=self.key, name=self.name or self.id)

    def as_event(self) -> dict[str, Json]:
        """What a run reads as `{event.user}`."""
        return self.model_dump(include={"id", "name", "email", "channel"})


class Destination(Relayed):
    """A chat, thread or mailbox to send messages to."""

    connection: str
    address: Json
    """Only the connection's kind reads it."""
    shared: bool = Field(False, exclude_if=not_)
    """Colleagues read it too, as in a Slack channel."""
    outsiders: bool = Field(False, exclude_if=not_)
    """Others who are not colleagues may read it, as in a group that anyone can make with a bot."""
    language: str = "en"
    """Of what Sabar itself says there."""

    @property
    def is_among_colleagues(self) -> bool:
        return self.shared and not self.outsiders


class Incoming(Relayed):
    """What a run needs to complete its message: fetch its files, and learn who sent it."""

    source: Destination
    pending: Json = None
    """Only the connection's kind reads it."""
    received_at: float


class Received(Contract):
    """A message, once it is complete."""

    changes: dict[str, Json] = Field(default_factory=dict)
    """Fields of the run's event, in place of those that it began with."""
    speaker: Speaker | None = None
    actor: Actor | None = None
    answered: str | None = None
    """The run whose question it answered. It then starts nothing of its own."""


class Button(Contract):
    label: str
    reference: str
    """At most 64 ASCII characters, which come back as `Event.pressed`. It grants nothing."""
    style: Literal["plain", "primary", "danger"] = "plain"


class SendNotice(Contract):
    """Say something in Sabar's own words, outside any step."""

    kind: Literal["send_notice"] = "send_notice"
    to: Destination
    text: str
    """Plain English text. It is translated, and never read as Markdown."""
    buttons: tuple[Button, ...] = ()


class GrantCommand(Contract):
    """Someone sent the code that confirms their own grant, or asked for its link or its end."""

    kind: Literal["grant_command"] = "grant_command"
    verb: Literal["confirm", "link", "disconnect"]
    argument: str
    speaker: Speaker
    incoming: Incoming


class HandlePress(Contract):
    kind: Literal["handle_press"] = "handle_press"
    reference: str
    speaker: Speaker
    incoming: Incoming


class LinkAccount(Contract):
    """Someone sent the code that links their account in a channel to a member."""

    kind: Literal["link_account"] = "link_account"
    code: str
    speaker: Speaker
    incoming: Incoming


class RequestPost(Contract):
    """A message that shows a request with its buttons."""

    to: Destination
    sent: tuple[Json, ...]
    """What identifies each part that has buttons."""
    text: str


class RemoveButtons(Contract):
    kind: Literal["remove_buttons"] = "remove_buttons"
    post: RequestPost
    outcome: str
    announce: bool
    """Where a message cannot be changed, the outcome is sent as a new one."""


ChannelTask = Annotated[
    SendNotice | GrantCommand | HandlePress | LinkAccount | RemoveButtons,
    Field(discriminator="kind"),
]
"""Stored before it is acknowledged, and done by the approval service."""


class LinkCode(Contract):
    code: str
    """Shown this once. The account that sends it to a bot is linked to the member."""
    expires_at: datetime


class ChannelAccount(Contract):
    """An account in a channel, which acts as a member."""

    id: str
    member: str
    """Their e-mail address."""
    channel: str
    user: str
    """The account's id in the channel."""
    name: str
    linked_at: datetime
