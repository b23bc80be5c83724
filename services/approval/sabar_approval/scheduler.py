"""What falls due for a request: a notice, its expiry, or a decision that its run has not heard."""

import asyncio
import time
from contextlib import suppress

import structlog

from sabar.contracts.approvals import Verdict
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.runs.approval_decisions import deliver
from sabar.runtime.storage.database import Document
from sabar_approval.notices import NOTICE_SECONDS, Notifier

log = structlog.get_logger()

_TICK_SECONDS = 0.5
_AT_ONCE = 64


class RequestScheduler:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.approvals.table.unjournaled
        self._notifier = Notifier(platform)
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self.due = asyncio.Event()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            while True:
                await self._slots.acquire()
                self.due.clear()
                if document := await retry_on_outage(self._take):
                    group.create_task(self._tend(document))
                    continue
                self._slots.release()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.due.wait(), _TICK_SECONDS)

    async def _take(self) -> Document | None:
        """Moving `check_at` on is the lease: if this replica dies, the request falls due again."""
        now = time.time()
        lease = {"check_at": now + NOTICE_SECONDS + self._platform.settings.lease_seconds}
        taken: Document | None = await self._table.find_one_and_update(
            {"check_at": {"$lte": now}}, {"$set": lease}, sort=[("check_at", 1)]
        )
        return taken

    async def _tend(self, document: Document) -> None:
        try:
            await self._move_on(document)
        except Exception:
            log.exception("a request is left for later", approval=document["_id"])
        finally:
            self._slots.release()

    async def _move_on(self, document: Document) -> None:
        approvals, org = self._platform.approvals, document["org"]
        request = await approvals.view(document)
        if request.status != "pending":
            await deliver(self._platform, org, request)
        elif document["expires_at"] <= time.time():
            if expired := await approvals.end(org, request, Verdict(status="expired")):
                await deliver(self._platform, org, expired)
        else:
            again = await self._notifier.send_due(document, request)
            check = {"check_at": min(document["expires_at"], again or float("inf"))}
            await self._table.update_one({"_id": request.id, "status": "pending"}, {"$set": check})
