"""A person's own grant: whose it is, and what they can say to Sabar about it."""

import hashlib
import re
from datetime import datetime
from typing import Literal

from sabar.contracts.base import Contract
from sabar.contracts.channels import Speaker

CONSENT_LINK_PATH = "/api/v1/oauth/consent"
CONFIRMATION_CODE = re.compile(r"SABAR(?:-\d[A-Z]{3}){3}", re.IGNORECASE | re.ASCII)
_COMMAND = re.compile(r"sabar +(link|disconnect)(?: +([\w.-]{1,100}))?", re.IGNORECASE)

Verb = Literal["confirm", "link", "disconnect"]


def holder_of(speaker: Speaker) -> str:
    """Stand for a person's key in ids, addresses and headers, whatever signs the key holds."""
    return hashlib.sha256(speaker.key.encode(errors="surrogatepass")).hexdigest()[:32]


def command_in(text: str) -> tuple[Verb, str] | None:
    """Read a message that is for Sabar and not for the workflow. A code counts anywhere in it."""
    if code := CONFIRMATION_CODE.search(text):
        return "confirm", code[0].upper()
    if command := _COMMAND.fullmatch(text.strip()):
        return "link" if command[1].lower() == "link" else "disconnect", command[2] or ""
    return None


class PersonalGrant(Contract):
    connection: str
    holder: str
    """The person's id, which is the same for all their grants."""
    person: Speaker
    state: Literal["connected", "reconnect_needed"]
    reason: str | None = None
    scopes: tuple[str, ...] = ()
    connected_at: datetime | None = None
