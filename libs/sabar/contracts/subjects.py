"""Where messages travel. Work goes through JetStream queues; hints use plain NATS."""

from enum import StrEnum


class Queue(StrEnum):
    """Each is its own stream, so that the age of its oldest message can be read."""

    STARTS = "starts"
    RESULTS = "results"
    MODELS = "models"
    NETWORK = "network"
    SANDBOX = "sandbox"
    HOSTED = "hosted"
    RECORDS = "records"
    CHILDREN = "children"
    GUARDRAILS = "guardrails"
    APPROVALS = "approvals"

    @property
    def subject(self) -> str:
        return f"sabar.work.{self}"

    @property
    def stream(self) -> str:
        return f"SABAR_{self.name}"


BACKLOG = "sabar.hint.backlog"
"""A workflow has queued runs."""
EVALUATION_DUE = "sabar.hint.evaluation"
"""An evaluation has begun."""
STOPPED = "sabar.hint.stopped"
"""A run ended with calls in flight."""
TEXT_ASKED = "sabar.hint.text"
"""A reader may have missed some of a model's text."""
CHANGED = "sabar.hint.changed"
"""A workflow, key or connection changed, so caches are stale."""
MODEL_LIST = "sabar.ask.models"
"""A request for a connection's models, which one gateway answers."""
SERVER_CHECK = "sabar.ask.server"
"""A request to try an SSH, HTTP or MCP connection, which one tool executor answers."""
SUBSCRIBE = "sabar.ask.subscribe"
"""A request to give a channel's service an address to call, which one tool executor answers."""
MAIL_CHECK = "sabar.ask.mail"
"""A request to try an SMTP connection, which one approval service answers."""
OFFER_LIST = "sabar.ask.offers"
"""A request for what a tool offers, which one tool executor answers."""
DESCRIPTION_READ = "sabar.ask.description"
"""A request to read an API's description, which one tool executor answers."""
MODEL_ANSWER = "sabar.ask.answer"
"""A request for one model call outside any run."""
CODE_TRIAL = "sabar.ask.trial"
"""A request to try code on a sample, which one worker of the sandbox pool answers."""
EMBEDDINGS = "sabar.ask.embeddings"
"""A request for the embeddings of some texts, which one gateway answers."""
CONSENT_START = "sabar.ask.consent"
"""A request for the address where a person consents."""
CONSENT_FINISH = "sabar.ask.grant"
"""A request to exchange a consent's code for tokens."""
INDEX_DUE = "sabar.hint.index"
"""A file is waiting to be indexed."""


def advanced(run: str) -> str:
    return f"sabar.run.{run}.advanced"


def answered(run: str) -> str:
    return f"sabar.run.{run}.answered"


def text(run: str) -> str:
    return f"sabar.run.{run}.text"


def all_about(run: str) -> str:
    return f"sabar.run.{run}.*"
