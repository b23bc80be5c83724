"""Decide how far to believe a connection about who is speaking.

Whoever chose its secrets or its address can make up any sender, so only a connection that an owner
has set up or confirmed vouches for people.
"""

from collections.abc import Collection
from dataclasses import replace

from sabar.contracts.channels import Speaker
from sabar.contracts.connections import Connection
from sabar.sdk import Completion


def through(speaker: Speaker, connections: Collection[Connection]) -> Speaker:
    """Give a trigger's speaker as the connections that checked the request make them known."""
    if not speaker.verified:
        return speaker
    naming = [each for each in connections if each.vouches_for_people is not None]
    name = "+".join(sorted(each.name for each in naming))
    vouches = bool(naming) and all(each.vouches_for_people for each in naming)
    return speaker.model_copy(update={"connection": name, "unconfirmed": not vouches})


def believed(found: Completion, speaker: Speaker, connection: Connection) -> Completion:
    """Give a completion with its speaker. The connection may have changed since they wrote."""
    known = speaker.model_dump(include={"connection", "unconfirmed"})
    completed = (found.speaker or speaker).model_copy(update=known)
    if not connection.vouches_for_people:
        return replace(
            found, speaker=speaker if speaker.is_vouched_for else completed, member_email=None
        )
    return replace(found, speaker=completed)
