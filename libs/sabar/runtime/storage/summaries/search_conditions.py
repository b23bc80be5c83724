"""Turn a filter into conditions on the fields of a summary."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass

from sabar.contracts.run_filters import RunFilter
from sabar.runtime.finding.terms import tag_term, terms_asked
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.summaries.ids import moment_of, order_at
from sabar.runtime.storage.tombstones import since_generation

_OPEN_END = "~"
_TIMED = re.compile("[0-9a-f]{14}")
_TAG = re.compile(r"[\w-]+:.+")
_RUN_ID = re.compile(r"\brun_[0-9a-f]{32}\b")
_TRACE_ID = re.compile(r"(?:00-)?([0-9a-f]{32})(?:-[0-9a-f]{16}-\d\d)?")


@dataclass(frozen=True)
class Period:
    """The runs whose `order` is at least `start` and under `end`. An erased run has none."""

    start: str = ""
    end: str = _OPEN_END

    @classmethod
    def of(cls, wanted: RunFilter, after: str | None = None) -> "Period":
        start = order_at(wanted.since.timestamp()) if wanted.since else ""
        end = order_at(wanted.until.timestamp()) if wanted.until else _OPEN_END
        return cls(start, min(end, after or end))

    @property
    def query(self) -> Document:
        return {"order": {"$gte": self.start, "$lt": self.end}}


@dataclass(frozen=True)
class Conditions:
    """What a run must all meet."""

    fields: Document
    terms: Sequence[str] = ()


def time_of(order: str) -> float:
    """Give the time in an `order`. Anything else, such as a period's open end, counts as now."""
    return moment_of(order) if _TIMED.match(order) else time.time()


def alternatives(wanted: RunFilter, first_generation: int) -> list[Conditions]:
    """List the ways in which a run can match. No run matches in two."""
    given = {
        "_id": wanted.id,
        "workflow": wanted.workflow,
        "status": wanted.status,
        "version": wanted.version,
        "conversation": wanted.conversation,
        "error.code": wanted.error,
        "error.node": wanted.node,
    }
    fields: Document = {name: value for name, value in given.items() if value}
    fields |= since_generation(first_generation)
    if wanted.replaced is not None:
        # Not a comparison with null, which an index cannot answer alone.
        fields["replaced_by"] = {"$gt": ""} if wanted.replaced else {"$not": {"$gt": ""}}
    tags = [tag_term(*tag.split(":", 1)) for tag in wanted.tag]
    if not wanted.q:
        return [Conditions(fields, tags)]
    words = terms_asked(wanted.q)
    ways = [Conditions(fields, [*tags, *words])] if words else []
    earlier = [has_terms(words)] if words else []
    if _TAG.fullmatch(wanted.q):
        tag = tag_term(*wanted.q.split(":", 1))
        ways.append(Conditions(fields | _none_of(earlier), [*tags, tag]))
        earlier.append(has_terms([tag]))
    for name, value in _identities(wanted.q).items():
        if fields.get(name, value) == value:
            ways.append(Conditions(fields | {name: value} | _none_of(earlier), tags))
            earlier.append({name: value})
    return ways


def _none_of(queries: list[Document]) -> Document:
    return {"$nor": [*queries]} if queries else {}


def has_terms(terms: Sequence[str]) -> Document:
    """In a form that no index serves, so that MongoDB looks up the term that was chosen."""
    held = {"$ifNull": ["$terms", []]}
    return {"$expr": {"$and": [{"$in": [{"$literal": term}, held]} for term in terms]}}


def _identities(text: str) -> Document:
    """Read a query as the id of a conversation, a run or a trace. A run's address will do."""
    found = {"conversation": text}
    if run := _RUN_ID.search(text.lower()):
        found["_id"] = run[0]
    if trace := _TRACE_ID.fullmatch(text.lower()):
        found["trace_id"] = trace[1]
    return found
