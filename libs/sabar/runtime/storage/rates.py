"""Rate limits, as token buckets that all replicas share.

A bucket is one number, the time at which it will be full again. Each request moves that time on
by its share of the window, unless that would put it more than a window ahead.
"""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from cachetools import TTLCache

from sabar.contracts.failures import SabarError
from sabar.runtime.storage.database import Database, Document

_MICRO = 1_000_000
_RECENT = 32
"""How many named requests a bucket remembers."""


@dataclass(frozen=True)
class Bucket:
    """One limit, of `requests` in `window` seconds, for one owner."""

    org: str
    owner: tuple[str, ...]
    setting: str
    requests: int
    window: float

    @property
    def id(self) -> str:
        """Give its key. A digest stores no address, and a changed limit begins afresh."""
        return hashlib.sha256(repr(self).encode()).hexdigest()[:32]

    @property
    def share(self) -> int:
        """Give the microseconds of the window that one request takes."""
        return int(self.window * _MICRO / self.requests)

    @property
    def slack(self) -> int:
        """Give how far ahead its full time may be, in microseconds, for a request to fit."""
        return self.share * (self.requests - 1)


class Rates:
    """The store of token buckets."""

    def __init__(self, database: Database) -> None:
        self._table = database.table("rates")
        # A flood is refused from here, and costs MongoDB one call a second on each replica.
        self._empty: TTLCache[Bucket, int] = TTLCache(100_000, 1)

    async def prepare(self) -> None:
        await self._table.unscoped.create_index("expires_at", expireAfterSeconds=0)

    async def check(self, buckets: Sequence[Bucket]) -> None:
        """Raise `rate_limited` as `take` would, and count nothing."""
        self._refuse_known(buckets)
        for bucket in buckets:
            if found := await self._table.latest(bucket.org).get({"_id": bucket.id}):
                self._note(bucket, found["full_at"])
        self._refuse_known(buckets)

    async def take(self, buckets: Sequence[Bucket], once: str | None = None) -> None:
        """Count a request in all the buckets or, raising `rate_limited`, in none.

        Requests that come at about the same time with the same `once` count as one.
        """
        self._refuse_known(buckets)
        for taken, bucket in enumerate(buckets):
            if (full_at := await self._take(bucket, once)) is None:
                continue
            for each in buckets[:taken]:
                named = {"recent": once} if once else {}
                back = {"$inc": {"full_at": -each.share}} | ({"$pull": named} if once else {})
                await self._table.latest(each.org).update({"_id": each.id} | named, back)
            self._note(bucket, full_at)
            raise _refusal(bucket, full_at)

    async def reserve(self, bucket: Bucket) -> float:
        """Count a request even if the bucket is empty, and give the Unix time of its turn."""
        full_at = {"$add": [{"$max": ["$full_at", _now()]}, bucket.share]}
        fields = {"full_at": full_at, "expires_at": {"$toDate": {"$divide": [full_at, 1000]}}}
        stored = await self._table.latest(bucket.org).compute(bucket.id, fields)
        return int(stored["full_at"] - bucket.share - bucket.slack) / _MICRO

    async def _take(self, bucket: Bucket, once: str | None) -> int | None:
        """Count a request in one bucket. If that is empty, give the time when it will be full."""
        now = _now()
        since = {"$max": ["$full_at", now]}
        counts: Document = {"$lte": [since, now + bucket.slack]}
        fields: Document = {"taken": counts}
        if once:
            recent, name = {"$ifNull": ["$recent", []]}, {"$literal": once}
            known = {"$in": [name, recent]}
            fields["taken"] = {"$or": [known, counts]}
            counts = {"$and": [{"$not": [known]}, counts]}
            longer = {"$slice": [{"$concatArrays": [recent, [name]]}, -_RECENT]}
            fields["recent"] = {"$cond": [counts, longer, recent]}
        fields |= {
            "full_at": {"$cond": [counts, {"$add": [since, bucket.share]}, since]},
            "expires_at": datetime.fromtimestamp(now / _MICRO + bucket.window, UTC),
        }
        stored = await self._table.latest(bucket.org).compute(bucket.id, fields)
        return None if stored["taken"] else int(stored["full_at"])

    def _note(self, bucket: Bucket, full_at: int) -> None:
        if full_at - bucket.slack > _now():
            self._empty[bucket] = full_at

    def _refuse_known(self, buckets: Sequence[Bucket]) -> None:
        for bucket in buckets:
            if (full_at := self._empty.get(bucket, 0)) - bucket.slack > _now():
                raise _refusal(bucket, full_at)


def _now() -> int:
    return time.time_ns() // 1000


def _refusal(bucket: Bucket, full_at: int) -> SabarError:
    return SabarError(
        "rate_limited",
        f"Over the limit of {bucket.requests:,} in {bucket.window:,.0f} s "
        f"(rate_limit.{bucket.setting}). Try again later",
        retry_after=max(full_at - bucket.slack - _now(), 1) / _MICRO,
    )
