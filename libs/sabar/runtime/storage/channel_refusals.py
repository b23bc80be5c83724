"""The last request that each channel's trigger, or connection's own address, refused.

A service shows its users nothing of such an answer, so a wrong secret would go unseen. The record
is part of `published` in the workflow's document, and so ends with that version.
"""

import time
from datetime import datetime

from sabar.contracts.base import Contract
from sabar.contracts.failures import Failure
from sabar.runtime.storage.database import Document, Table
from sabar.runtime.storage.workflows import Release, digest_of

SET_UP_WRONGLY = ("bad_signature", "unauthenticated", "forbidden", "unavailable")
"""The codes of the refusals that are worth showing."""
_PAUSE_SECONDS = 5
_LONGEST_MESSAGE = 500


class RefusedRequest(Contract):
    at: datetime
    failure: Failure


def last_refusal(workflow: Document, node: str) -> RefusedRequest | None:
    stored = workflow.get("published", {}).get("refusals", {}).get(digest_of(node))
    return RefusedRequest.model_validate(stored) if stored else None


def last_refusal_at_connection(workflow: Document, connection: str) -> RefusedRequest | None:
    return last_refusal(workflow, f"@{connection}")


class ChannelRefusals:
    def __init__(self, workflows: Table) -> None:
        self._workflows = workflows
        self._noted: set[tuple[object, ...]] = set()
        self._noted_until = 0.0

    async def note(self, release: Release, node: str, failure: Failure) -> None:
        same = {"name": release.name, "published.definition": release.definition}
        await self._write(release.org, same, node, failure)

    async def note_at_connection(self, org: str, connection: str, failure: Failure) -> None:
        """It is kept in the workflows that use the connection."""
        using = {"published.uses.connections": connection}
        await self._write(org, using, f"@{connection}", failure)

    async def _write(self, org: str, which: dict[str, str], place: str, failure: Failure) -> None:
        """Anyone can send such requests, so one of a kind is written every few seconds."""
        if (now := time.monotonic()) > self._noted_until:
            self._noted, self._noted_until = set(), now + _PAUSE_SECONDS
        if (key := (org, *which.values(), place, failure.code)) in self._noted:
            return
        self._noted.add(key)
        said = {"code": failure.code, "message": failure.message[:_LONGEST_MESSAGE]}
        await self._workflows.unjournaled.update_many(
            {"org": org, **which},
            # A node's id may hold a dot.
            {
                "$set": {
                    f"published.refusals.{digest_of(place)}": {"at": time.time(), "failure": said}
                }
            },
        )
