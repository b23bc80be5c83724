"""What Sabar says in a channel when it needs a person's own grant."""

from sabar.contracts.channels import Destination, SendNotice, Speaker
from sabar.runtime.channels.messenger import channel_kind
from sabar.runtime.storage.connections import Connections


async def in_private(
    connections: Connections, org: str, speaker: Speaker, place: Destination
) -> Destination:
    """Where only this person reads, in the channel of the place where they wrote."""
    kind = channel_kind(await connections.open(org, place.connection))
    address = kind.private_address(speaker, place.address)
    return place.model_copy(update={"address": address, "shared": False, "outsiders": False})


def link_notice(to: Destination, name: str, link: str) -> SendNotice:
    lines = (
        f"To go on, I need to use your own account on '{name}'. Open this link to allow or "
        "decline it. If you allow it, send me the code that you are shown.",
        link,
    )
    return SendNotice(to=to, text="\n".join(lines))


def waiting_notice(to: Destination, speaker: Speaker) -> SendNotice:
    name = " ".join((speaker.name or speaker.id).split())
    text = (
        f"I am waiting for {name} to connect their own account, with a link that I sent in "
        "private. If none came, they can send me 'Sabar link' in a private chat."
    )
    return SendNotice(to=to, text=text)
