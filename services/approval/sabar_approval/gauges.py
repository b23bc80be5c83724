"""How many requests wait for a person, and for how long."""

import time

from sabar.runtime.observability import metrics
from sabar.runtime.storage.approvals import Approvals
from sabar.runtime.storage.database import Document

_PENDING: list[Document] = [
    # A pending request has a `check_at`, whose index holds little else.
    {"$match": {"check_at": {"$gt": 0}, "status": "pending"}},
    {"$group": {"_id": ["$org", "$kind"], "count": {"$sum": 1}, "first": {"$min": "$created_at"}}},
]


async def measure_requests(approvals: Approvals) -> None:
    groups = await approvals.table.unjournaled.aggregate(_PENDING).to_list(None)
    metrics.APPROVALS.clear()
    metrics.APPROVAL_AGE.clear()
    for group in groups:
        metrics.APPROVALS.labels(*group["_id"]).set(group["count"])
        metrics.APPROVAL_AGE.labels(*group["_id"]).set(time.time() - group["first"])
