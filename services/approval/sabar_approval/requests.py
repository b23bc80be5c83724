"""A run's call to a person. It stores the request or reads its end; nothing waits in between."""

from sabar.contracts.approvals import ApprovalRequest
from sabar.contracts.messages import AskPerson, CallFinished
from sabar.contracts.runs import AwaitedCall
from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.messaging.call_server import CallServer
from sabar.runtime.observability.telemetry import current_traceparent, export_span, is_sampled
from sabar_approval.scheduler import RequestScheduler


class Requests(CallServer[AskPerson]):
    def __init__(self, platform: Platform, tender: RequestScheduler) -> None:
        super().__init__(
            platform, platform.telemetry.tracer("approval"), Queue.APPROVALS, AskPerson
        )
        self._tender = tender

    def describe(self, command: AskPerson) -> tuple[str, dict[str, str]]:
        return f"approval {command.node}", {"sabar.approval.kind": command.ask.kind}

    def writes(self, command: AskPerson) -> bool:
        return True  # Cut off before it looks at its run again, it leaves an orphan.

    async def perform(self, command: AskPerson) -> CallFinished:
        approvals = self.platform.approvals
        request = await approvals.open(command, current_traceparent())
        if request.verdict:
            if is_sampled(current_traceparent()):
                await self._trace_wait(command.org, request)
            return command.finished().model_copy(update={"verdict": request.verdict})
        # A cancel that came meanwhile looked for this request before it was stored.
        if await self.platform.log.is_closed(command):
            await approvals.withdraw(command.org, request.id, command.seq)
        elif request.notices:
            self._tender.due.set()
        awaited = AwaitedCall.model_validate(dict(request) | {"approval": request.id})
        return command.deferred(awaiting=(awaited,))

    async def _trace_wait(self, org: str, request: ApprovalRequest) -> None:
        """Under the span that made the request."""
        table = self.platform.approvals.table.of(org)
        if stored := await table.get({"_id": request.id}, {"traceparent": 1}):
            export_span(
                self.tracer,
                f"await_person {request.node}",
                {"sabar.approval.id": request.id, "sabar.approval.status": request.status},
                began=request.created_at.timestamp(),
                ended=request.decided_at.timestamp() if request.decided_at else None,
                parent=stored["traceparent"],
            )
