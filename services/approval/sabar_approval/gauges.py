"""How many requests and channels' tasks wait, and for how long."""

import time

from sabar.runtime.observability import metrics
from sabar.runtime.storage.approvals import Approvals
from sabar.runtime.storage.channel_tasks import ChannelTasks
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


async def measure_tasks(tasks: ChannelTasks) -> None:
    groups = await tasks.unfinished()
    metrics.CHANNEL_TASKS.clear()
    metrics.CHANNEL_TASK_AGE.clear()
    for group in groups:
        metrics.CHANNEL_TASKS.labels(*group["_id"]).set(group["count"])
        metrics.CHANNEL_TASK_AGE.labels(*group["_id"]).set(time.time() - group["first"])
