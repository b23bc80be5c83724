"""Send the notices of requests, expire them, and deliver decisions that a run has not heard."""

import asyncio
import time
from contextlib import suppress

import structlog

from sabar.contracts.approvals import Verdict
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.runs.approval_decisions import ApprovalDecisions
from sabar.runtime.storage.approvals import Approvals
from sabar.runtime.storage.database import Document
from sabar_approval.notices import NOTICE_SECONDS, Notifier

log = structlog.get_logger()

_TICK_SECONDS = 0.5
_LONGEST_PAUSED_CHECK = 60
_AT_ONCE = 64


class RequestScheduler:
    """Take the requests that are due from MongoDB, and do what each needs."""

    def __init__(
        self,
        approvals: Approvals,
        decisions: ApprovalDecisions,
        notifier: Notifier,
        lease_seconds: float,
    ) -> None:
        self._approvals = approvals
        self._decisions = decisions
        self._notifier = notifier
        self._lease_seconds = lease_seconds
        self._table = approvals.table.unjournaled
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self.due = asyncio.Event()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            while True:
                await self._slots.acquire()
                self.due.clear()
                if document := await retry_on_outage(self._lease_due):
                    group.create_task(self._handle(document))
                    continue
                self._slots.release()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.due.wait(), _TICK_SECONDS)

    async def _lease_due(self) -> Document | None:
        """Lease a due request by moving its `check_at` on, so it is due again after a crash."""
        now = time.time()
        lease = {"check_at": now + NOTICE_SECONDS + self._lease_seconds}
        taken: Document | None = await self._table.find_one_and_update(
            {"check_at": {"$lte": now}}, {"$set": lease}, sort=[("check_at", 1)]
        )
        return taken

    async def _handle(self, document: Document) -> None:
        try:
            await self._advance(document)
        except Exception:
            log.exception("a request is left for later", approval=document["_id"])
        finally:
            self._slots.release()

    async def _advance(self, document: Document) -> None:
        approvals, org = self._approvals, document["org"]
        request = await approvals.view(document)
        if request.status != "pending":
            await self._decisions.deliver(org, request)
        elif (expiry := await approvals.expiry_of(document)) <= (now := time.time()):
            if expired := await approvals.end(org, request, Verdict(status="expired")):
                await self._decisions.deliver(org, expired)
        else:
            again = await self._notifier.send_due(document, request)
            # Or one with a moment left would be looked at all through the pause.
            if await approvals.is_paused(document):
                overdue = now - document["expires_at"]
                expiry = max(expiry, now + min(max(overdue / 2, 1), _LONGEST_PAUSED_CHECK))
            check = {"check_at": min(expiry, again or float("inf"))}
            # Not if it was withdrawn and asked again meanwhile, with notices still to send.
            same = {"_id": request.id, "status": "pending", "expires_at": document["expires_at"]}
            await self._table.update_one(same, {"$set": check})
