"""Find the trigger that answers at an address, and check its caller's API key."""

from typing import TypeVar

from sabar.blocks.triggers.http import HttpTrigger
from sabar.contracts.access import Actor
from sabar.contracts.failures import SabarError
from sabar.runtime.storage.keys import Keys
from sabar.runtime.storage.workflows import Release

T = TypeVar("T", bound=HttpTrigger)


def trigger_at(release: Release, route: str, kind: type[T]) -> tuple[str, T]:
    """The id and the block of the node that has this route."""
    for node, block in release.plan.triggers.items():
        if isinstance(block, kind) and block.route() == route:
            return node, block
    # An earlier release published any trigger that had a `route`.
    raise SabarError(
        "not_found", "The trigger at this address cannot receive requests. Update its plug-in"
    )


async def key_holder(keys: Keys, release: Release, authorization: str | None) -> Actor:
    """Who sent the API key. Raises unless the key may run the workflow."""
    key = await keys.authenticate(authorization)
    if key.org != release.org:
        raise SabarError("unauthenticated", "The API key belongs to another organisation")
    key.require_start(release.name)
    return key.actor
