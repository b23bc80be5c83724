"""Ask providers to cache the part of a prompt that later calls will repeat.

A body carries its `CachePlan` until it is sent, when `marked` turns that into the provider's own
fields. So rules and the digests of signed reasoning never see a marker, which moves at each call.
"""

from sabar_model_gateway.providers.prompt_cache.plan import (
    NO_CACHING,
    PLAN,
    RULES,
    marked,
    may_be_the_cause,
)
from sabar_model_gateway.providers.prompt_cache.planner import Planner

__all__ = ["NO_CACHING", "PLAN", "RULES", "Planner", "marked", "may_be_the_cause"]
