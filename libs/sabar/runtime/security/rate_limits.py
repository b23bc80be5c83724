"""Find the rate limits that a request to a trigger counts against."""

from starlette.requests import Request

from sabar.blocks.rate_limit import ChatRateLimit, RateLimit
from sabar.runtime.storage.rates import Bucket
from sabar.runtime.storage.workflows import Release


def address_of(request: Request, limit: RateLimit | None) -> str:
    header = limit and limit.address_header
    if header and (forwarded := request.headers.getlist(header)):
        # The last entry is the proxy's own. Those before it are whatever the caller sent.
        return forwarded[-1].rpartition(",")[2].strip()
    return request.client.host if request.client else ""


def buckets_of(
    release: Release, trigger: str, caller: str, conversation: str | None = None
) -> list[Bucket]:
    """The request's buckets, narrowest first, so that one caller's flood spares the shared one."""
    limit = release.plan.triggers[trigger].rate()
    if limit is None:
        return []
    limits = [("per_caller", caller, limit.per_caller), ("requests", "", limit.requests)]
    if conversation and isinstance(limit, ChatRateLimit):
        limits.insert(0, ("per_conversation", conversation, limit.per_conversation))
    return [
        Bucket(release.org, (release.name, trigger, whose), setting, requests, float(limit.window))
        for setting, whose, requests in limits
        if requests
    ]
