"""Run summaries: one document per run, which proves that it was accepted and indexes its log.

Only this package reads or writes the `runs` collection. Each module owns some of its fields.
"""

from sabar.runtime.storage.summaries.ids import in_time_order, new_run_id, order_at
from sabar.runtime.storage.summaries.store import Summaries

__all__ = ["Summaries", "in_time_order", "new_run_id", "order_at"]
