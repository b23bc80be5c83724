"""The speakers of runs that start in Sabar itself: on a chat page, in the editor or by the API."""

from sabar.contracts.access import Actor
from sabar.contracts.channels import Speaker

CHAT = "chat"
"""The channel of members, wherever they are signed in, and of a chat page's visitors."""
API = "api"
"""The channel of keys, and of the people whom their holders name."""


def speaker_of(actor: Actor) -> Speaker:
    """Give an actor as a speaker. Only a member is verified: many people may be behind a key."""
    if actor.kind == "user":
        return Speaker(id=actor.id, channel=CHAT, name=actor.name, email=actor.email, verified=True)
    if actor.kind == "visitor":
        return Speaker(id=actor.id, channel=CHAT)
    return Speaker(id=actor.id, channel=API, name=actor.name)
