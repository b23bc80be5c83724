"""Requests whose sender waits for the reply, and those replies. No run's log holds them."""

from sabar.contracts.base import Json
from sabar.contracts.budgets import Payer
from sabar.contracts.documents import EmbeddingModel
from sabar.contracts.failures import Failure
from sabar.contracts.messages.base import Message
from sabar.contracts.messages.runs import Action
from sabar.contracts.models import ListedModel
from sabar.contracts.pages import Page
from sabar.contracts.tools import Offer
from sabar.contracts.transcript import ModelReply, ModelRequest, Usage
from sabar.contracts.values import Output


class EmbedTexts(Message):
    org: str
    payers: tuple[Payer, ...]
    by: EmbeddingModel
    texts: list[str]
    query: bool
    """They are searched with, and not searched in."""
    timeout: float
    traceparent: str


class TextsEmbedded(Message):
    vectors: str = ""
    """Base64 of little-endian half floats: a vector of length 1 for each text."""
    space: str = ""
    """Vectors can be compared only if this is the same."""
    usage: Usage = Usage()
    failure: Failure | None = None


class Answer(Message):
    """To a request made outside any run."""

    failure: Failure | None = None


class CheckServer(Message):
    org: str
    connection: str
    path: str = ""
    """For an HTTP API: where to probe, below its address."""


class ServerChecked(Answer):
    checked: tuple[str, ...] = ()
    """A sentence for each thing that was found to work."""
    unchecked: tuple[str, ...] = ()
    """A sentence for each thing that the test could not find out."""
    host_key: str | None = None
    status: int | None = None
    """This field and the next two are the first release's. The sentences replace them."""
    encrypted: bool = False
    secret_accepted: bool = False


class ListModels(Message):
    org: str
    connection: str
    cursor: str | None = None
    limit: int
    forget_refusals: bool = False
    """Capabilities that calls found lacking become unverified again."""
    check_key: bool = False


class ModelsListed(Answer):
    page: Page[ListedModel] = Page[ListedModel](items=[])
    total: int = 0
    secret_accepted: bool = False
    """False if that was not asked, or could not be found out."""


class ListOffers(Message):
    org: str
    action: Action
    skip: int = 0


class OffersListed(Answer):
    offers: tuple[Offer, ...] = ()
    more: bool = False


class AskModel(Message):
    org: str
    request: ModelRequest


class ModelAnswered(Answer):
    reply: ModelReply | None = None


class TryCode(Message):
    code: str
    sample: Json


class CodeTried(Answer):
    output: Output = Output()
