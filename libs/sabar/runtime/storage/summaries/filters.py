"""Query conditions that the modules of this package share."""

from collections.abc import Sequence

from sabar.contracts.runs import ENDED
from sabar.runtime.storage.database import Document

HAS_ENDED: Document = {"status": {"$in": list(ENDED)}}
UNFINISHED: Document = {"status": {"$in": ["queued", "running", "waiting"]}}


def any_of(values: Sequence[str]) -> Document:
    """Match any of these, in a form that MongoDB can answer from a partial index."""
    return {"$in": list(values), "$gt": ""}
