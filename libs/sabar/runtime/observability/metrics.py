"""What Prometheus can read. Counts are this process's; gauges are the installation's."""

from collections.abc import Sequence
from functools import lru_cache

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

from sabar.contracts.budgets import Payer
from sabar.contracts.runs import ENDED
from sabar.contracts.transcript import Usage

disable_created_metrics()  # type: ignore[no-untyped-call]

_SECONDS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600)

MESSAGES = Counter("sabar_messages", "Messages handled", ["queue", "outcome"])
LOOP_LAG = Histogram(
    "sabar_event_loop_lag_seconds",
    "How late the event loop runs a timer",
    buckets=(0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 10),
)
LOOP_FAILURES = Counter("sabar_loop_failures", "Background loops that raised", ["loop"])
CALL_SECONDS = Histogram("sabar_call_seconds", "A step's call", ["queue"], buckets=_SECONDS)
CALL_FAILURES = Counter(
    "sabar_call_failures", "Tries of a call that failed", ["org", "workflow", "queue", "code"]
)
TASKS_DROPPED = Counter("sabar_channel_tasks_dropped", "Tasks given up on", ["kind", "code"])
QUEUES_REPLACED = Counter("sabar_queues_replaced", "Stuck queues that were recreated", ["reason"])

_RUNS_ENDED = Counter("sabar_runs_ended", "Runs that ended", ["org", "workflow", "status"])
_RUN_SECONDS = Histogram(
    "sabar_run_seconds", "A run, waits included", ["org", "workflow"], buckets=_SECONDS
)
_SPENDER = ("org", "workflow", "model")
_TOKENS = Counter("sabar_tokens", "Tokens that providers counted", [*_SPENDER, "kind"])
_CACHED = Counter("sabar_cache_tokens", "Input read from or put in a cache", [*_SPENDER, "kind"])
_COST = Counter("sabar_cost_dollars", "The cost of calls with a known price", _SPENDER)
_UNPRICED = Counter("sabar_unpriced_calls", "Calls with no known price", _SPENDER)

QUEUE_MESSAGES = Gauge("sabar_queue_messages", "Messages waiting or being handled", ["queue"])
QUEUE_AGE = Gauge("sabar_queue_oldest_seconds", "The age of the oldest of them", ["queue"])
QUEUE_TROUBLE = Gauge("sabar_queue_trouble", "1 while a queue is out of order", ["queue", "reason"])
PARKED = Gauge("sabar_parked_messages", "Messages that wait for a replica that knows them")
BACKLOG = Gauge("sabar_backlog_runs", "Runs that have yet to start", ["org", "workflow"])
CONNECTION_STATE = Gauge(
    "sabar_connection_state", "1 while a connection is in trouble", ["org", "connection", "state"]
)
OUTAGE_RUNS = Gauge(
    "sabar_connection_waiting_runs", "Runs that wait for it to recover", ["org", "connection"]
)
APPROVALS = Gauge("sabar_approvals_pending", "Requests that wait for a person", ["org", "kind"])
APPROVAL_AGE = Gauge("sabar_approval_oldest_seconds", "The age of the oldest", ["org", "kind"])
CHANNEL_TASKS = Gauge("sabar_channel_tasks", "Notices and presses not yet done", ["org", "kind"])
CHANNEL_TASK_AGE = Gauge("sabar_channel_task_oldest_seconds", "The oldest's age", ["org", "kind"])


@lru_cache(maxsize=4096)
def _series(counter: Counter, *labels: str) -> Counter:
    return counter.labels(*labels)


@lru_cache(maxsize=4096)
def _of_workflow(org: str, workflow: str) -> tuple[dict[str, Counter], Histogram]:
    # Every status starts at 0, or Prometheus would not see a first failure as an increase.
    ended: dict[str, Counter] = {each: _RUNS_ENDED.labels(org, workflow, each) for each in ENDED}
    return ended, _RUN_SECONDS.labels(org, workflow)


def count_end(org: str, workflow: str, status: str, seconds: float | None) -> None:
    ended, durations = _of_workflow(org, workflow)
    ended[status].inc()
    if seconds is not None:
        durations.observe(seconds)


def workflow_of(payers: Sequence[Payer]) -> str:
    """The label of a call. It is empty for one that belongs to no run."""
    return payers[-1].workflow if payers else ""


def count_usage(org: str, payers: Sequence[Payer], model: str, usage: Usage) -> None:
    spender = org, workflow_of(payers), model
    _series(_TOKENS, *spender, "input").inc(max(usage.input_tokens, 0))
    _series(_TOKENS, *spender, "output").inc(max(usage.output_tokens, 0))
    if usage.cached_tokens > 0:
        _series(_CACHED, *spender, "read").inc(usage.cached_tokens)
    if usage.cache_write_tokens > 0:
        _series(_CACHED, *spender, "write").inc(usage.cache_write_tokens)
    if usage.cost is None:
        _series(_UNPRICED, *spender).inc()
    else:
        _series(_COST, *spender).inc(max(usage.cost, 0))
