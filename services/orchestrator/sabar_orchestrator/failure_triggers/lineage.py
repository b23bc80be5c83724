"""Follow a failed run to the runs that led to it, and to the children that its error quotes."""

import re
from contextlib import aclosing, suppress

from sabar.blocks.run_failed import RunFailed
from sabar.contracts.facts import RunStarted
from sabar.contracts.failures import SabarError, TooNew
from sabar.contracts.messages import Origin
from sabar.engine.definition.plan import Plan
from sabar.runtime.storage.run_log import RunLog
from sabar.runtime.storage.summaries import Summaries
from sabar.runtime.storage.workflows import Workflows

_RUN_ID = re.compile(r"run_[0-9a-f]{32}")
_MOST_FOLLOWED = 50


class Lineage:
    def __init__(self, log: RunLog, summaries: Summaries, workflows: Workflows) -> None:
        self._log = log
        self._summaries = summaries
        self._workflows = workflows

    async def comes_from_a_failure(self, org: str, origin: Origin, alert_mark: str | None) -> bool:
        """Whether a `run_failed` trigger or an alert started it, or any run that led to it."""
        left, seen = [origin], set[str]()
        while left and len(seen) < _MOST_FOLLOWED:
            origin = left.pop()
            plan = await self._plan(org, origin)
            if plan and isinstance(plan.triggers.get(origin.trigger), RunFailed):
                return True
            if alert_mark and origin.trace_id.startswith(alert_mark):
                return True
            for run in _sources(origin) - seen:
                seen.add(run)
                left += filter(None, [await self._origin_of(org, run)])
        return False

    async def may_quote_masked(self, org: str, origin: Origin, message: str) -> bool:
        """Whether the run masks data, or a child run does whose error the message passes on."""
        if await self._masks(org, origin):
            return True
        for run in set(_RUN_ID.findall(message)):
            if (child := await self._origin_of(org, run)) and await self._masks(org, child):
                return True
        return False

    async def _masks(self, org: str, origin: Origin) -> bool:
        # A run whose plan cannot be loaded has failed for that, in Sabar's own words.
        plan = await self._plan(org, origin)
        rules = (each.own for each in plan.protections.values()) if plan else ()
        return bool(origin.masking) or any(rule and rule.mode == "mask" for rule in rules)

    async def _plan(self, org: str, origin: Origin) -> Plan | None:
        with suppress(TooNew, SabarError):
            return await self._workflows.plan(org, origin.definition)
        return None

    async def _origin_of(self, org: str, run: str) -> Origin | None:
        async with aclosing(self._log.read(org, run)) as commits:  # type: ignore[type-var]
            with suppress(SabarError):  # It has just been erased.
                async for commit in commits:
                    for fact in commit.facts:
                        if isinstance(fact, RunStarted):
                            return fact.origin
        start = await self._summaries.stored_start(org, run)
        return start.origin if start else None


def _sources(origin: Origin) -> set[str]:
    """Its first ancestor, the run that it forks or replaces, and the one that called its hook."""
    headers = origin.event.get("headers")
    # Each write of an `http` step carries its run's id in this header.
    key = headers.get("idempotency-key") if isinstance(headers, dict) else None
    caller = _RUN_ID.match(key) if isinstance(key, str) else None
    return {
        *(each.run for each in origin.ancestors[:1]),
        *([origin.fork.point.run] if origin.fork else []),
        *([origin.replaces.run] if origin.replaces else []),
        *([caller[0]] if caller else []),
    }
