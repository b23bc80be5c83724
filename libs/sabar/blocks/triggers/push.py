"""Triggers that another system calls over HTTP."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Protocol, TypeVar

from sabar.blocks.triggers.events import Event
from sabar.blocks.triggers.forms import trigger_form
from sabar.blocks.triggers.http import AuthMode, HttpTrigger
from sabar.contracts.base import Json
from sabar.contracts.values import FileRef
from sabar.contracts.web import ReadAs

Kind = TypeVar("Kind")


class PushRequest(Protocol):
    """A request to a push trigger, read whole and within the size limit."""

    @property
    def method(self) -> str: ...

    @property
    def headers(self) -> Mapping[str, str]:
        """All of them, whatever the letter case of the name that is asked for."""

    @property
    def stored_headers(self) -> Mapping[str, str]:
        """As `{event.headers}` has them: in lower case, and without any that holds a credential."""

    @property
    def query(self) -> Mapping[str, Json]:
        """A name that is repeated gives a list."""

    @property
    def body(self) -> bytes:
        """Exactly as it was sent, which is what a signature covers."""

    def secret(self, connection: str, name: str = "secret") -> str:
        """A secret of a connection that the trigger names. Raises `unavailable` if unset."""

    def connection(self, connection: str, kind: type[Kind]) -> Kind:
        """A connection that the trigger names, with all its fields. Raises as `secret` does."""

    async def payload(self, read_as: ReadAs = "auto") -> Json:
        """Parse the body by its content type. A file in it is replaced by its description."""

    def attach(self, name: str, content_type: str, content: bytes) -> FileRef:
        """Make a file, which is stored with the run of each event that refers to it."""

    def render(self, template: str, event: Event) -> Json:
        """Fill in the `{event.…}` placeholders of a setting."""


@dataclass(frozen=True, slots=True)
class Reply:
    """The trigger's own answer to the sender, such as the echo of a handshake."""

    body: Json = None
    """Text is sent as it is, and anything else as JSON."""
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    events: Sequence[Event] = ()
    """Their runs are stored before the reply is sent."""
    ignored: str | None = None
    """Why a channel dropped messages that it must still acknowledge. Its guide shows this."""


class PushTrigger(HttpTrigger):
    """Starts runs from the requests to `/hooks/{org}/{path}`."""

    model_config = trigger_form("push", last=("rate_limit",))
    route_prefix = "hooks"
    forwards_payload: ClassVar[bool] = False
    """Each event is the sender's payload, untouched, so Sabar neither copies nor scrubs it."""

    @abstractmethod
    async def receive(self, request: PushRequest) -> Event | Sequence[Event] | Reply:
        """Verify a request and say what it starts. Raise a SabarError to refuse it.

        It runs on the loop that serves every trigger, so it must be quick and call nobody.
        """

    def http_methods(self) -> tuple[str, ...]:
        """The methods that reach `receive`. Add `GET` for a handshake that uses it."""
        return ("POST",)

    def allowed_origins(self) -> Sequence[str]:
        """The sites whose pages may call it and read its answers. With any, others are refused."""
        return ()

    def is_sent_its_secret(self) -> bool:
        """True if requests carry a secret itself. Even a forwarded payload is then scrubbed."""
        return False

    def auth_mode(self) -> AuthMode:
        return "signature" if self.connections() else "none"

    def waits_for_result(self) -> bool:
        """Whether the sender of a single event gets its run's result, and not only its id."""
        return False
