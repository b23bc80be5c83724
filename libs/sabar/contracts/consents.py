"""The requests that begin and end a person's OAuth consent. The tool executor answers them."""

from pydantic import Field

from sabar.contracts.access import Actor
from sabar.contracts.channels import Speaker
from sabar.contracts.messages import Answer, Message

CALLBACK_PATH = "/api/v1/oauth/callback"


class StartConsent(Message):
    org: str
    connection: str
    redirect_url: str
    by: Actor
    speaker: Speaker | None = None
    """The invited person, if it is for their own grant."""


class ConsentStarted(Answer):
    url: str = ""


class FinishConsent(Message):
    org: str
    consent: str
    """The id of the stored consent, which holds the code."""


class ConsentFinished(Answer):
    lasts: bool = True
    """False if the token will expire and cannot be renewed."""
    code: str = Field(default="", repr=False)
    """For a person's own grant: what they must send from their channel for it to count."""
