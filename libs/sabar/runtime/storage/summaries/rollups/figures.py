"""What is known of the runs that began in a span of time. Figures of several spans add up."""

import math
from collections import Counter
from collections.abc import Iterable

from sabar.runtime.storage.database import Document

_SUMS = ("runs", "failed", "tokens", "cost", "unpriced")
_GROWTH = 1.02
"""Durations are counted in classes, each this much wider than the last. So they are within 1%."""
_SHORTEST_SECONDS = 0.001


def by_span(seconds: int) -> list[Document]:
    """The stages that turn summaries into figures, with a span's start as `_id`."""
    took = {"$max": [{"$subtract": ["$ended_at", "$created_at"]}, _SHORTEST_SECONDS]}
    of_duration = {"$toInt": {"$floor": {"$log": [took, _GROWTH]}}}
    by_class = {
        "_id": {
            "start": {"$subtract": ["$created_at", {"$mod": ["$created_at", seconds]}]},
            "class": {"$cond": ["$ended_at", of_duration, None]},
        },
        "runs": {"$sum": 1},
        "failed": {"$sum": {"$toInt": {"$eq": ["$status", "failed"]}}},
        "tokens": {"$sum": {"$add": ["$usage.input_tokens", "$usage.output_tokens"]}},
        "cost": {"$sum": "$usage.cost"},
        "unpriced": {"$sum": {"$toInt": {"$eq": [{"$type": "$usage.cost"}, "null"]}}},
    }
    whole: Document = {name: {"$sum": f"${name}"} for name in _SUMS}
    whole["took"] = {"$push": {"$let": {"vars": {}, "in": ["$_id.class", "$runs"]}}}
    return [{"$group": by_class}, {"$group": {"_id": "$_id.start", **whole}}]


def added(parts: Iterable[Document]) -> Document:
    """`took` has pairs of a class and its count. The class of unfinished runs is None."""
    sums: Document = dict.fromkeys(_SUMS, 0)
    took = Counter[int | None]()
    for part in parts:
        for name in _SUMS:
            sums[name] += part[name]
        for class_, runs in part["took"]:
            took[class_] += runs
    return sums | {"took": list(took.items())}


def seconds_within(figures: Document, share: float) -> float | None:
    """The time in which this share of the ended runs had ended."""
    classes = sorted(each for each in figures["took"] if each[0] is not None)
    left = share * sum(runs for _, runs in classes)
    for class_, runs in classes:
        if (left := left - runs) <= 0:
            return float(math.pow(_GROWTH, class_ + 0.5))
    return None
