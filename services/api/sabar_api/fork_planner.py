"""Work out what a fork would reuse from its source run."""

import asyncio
from typing import Annotated

from pydantic import Field, StrictBool

from sabar.contracts.base import Duration, Json, UserInput
from sabar.contracts.failures import SabarError
from sabar.contracts.forks import Fork
from sabar.contracts.limits import Limits
from sabar.engine.forks.compatibility import check_draft_fits
from sabar.engine.forks.cut import Cut
from sabar.engine.forks.inheritance import fork_at
from sabar.engine.forks.source_run import SourceRun
from sabar.engine.machine.state import RunState
from sabar.runtime.storage.summaries import Summaries
from sabar.runtime.storage.workflows import Release, Workflows
from sabar_api.drafts import WorkflowDrafts
from sabar_api.generations import Generations
from sabar_api.run_reader import RunReader


class NewFork(UserInput):
    from_node: Annotated[str, Field(min_length=1, max_length=1000)]
    """The first node to run again or, inside a split or loop, one step such as `send[3]`."""
    state: dict[str, Json] | None = None
    """Values to set in the state there. The others stay."""
    draft: bool = False
    """Go on with the current draft in place of the run's own version."""
    wait: StrictBool | Annotated[Duration, Field(le=3600)] = False
    """Answer once the fork has ended, or after this long (60 seconds for `true`)."""


class ForkPlanner:
    """Check a request for a fork against its source run, without starting anything."""

    def __init__(
        self,
        summaries: Summaries,
        workflows: Workflows,
        drafts: WorkflowDrafts,
        reader: RunReader,
        generations: Generations,
        limits: Limits,
    ) -> None:
        self._summaries = summaries
        self._workflows = workflows
        self._drafts = drafts
        self._reader = reader
        self._generations = generations
        self._limits = limits

    async def plan(self, org: str, run_id: str, new: NewFork) -> tuple[Release, Cut, Fork]:
        """Give the release that a fork runs on, its cut through the source, and what it reuses."""
        summary = await self._summaries.get(org, run_id)
        document = await self._workflows.get(org, summary.workflow)
        await self._generations.refuse_if_deleted(org, summary.workflow, run_id)
        facts = await self._reader.facts(org, run_id)
        if not any(fact.kind == "run_started" for fact in facts):
            raise SabarError("conflict", "The run has not begun, so it has no step to fork from")
        # A long log takes seconds, which the runs that share this process must not wait for.
        past = await asyncio.to_thread(SourceRun, RunState(org, run_id), facts)
        origin = past.origin
        source = await self._workflows.plan(org, origin.definition)
        release = Release(
            org, origin.workflow, origin.version, origin.definition, source, origin.generation
        )
        if new.draft:
            release, _ = await self._drafts.freeze(document)

        def cut_out() -> tuple[Release, Cut, Fork]:
            cut = Cut(past, source, release.plan, new.from_node)
            check_draft_fits(cut)
            fork = fork_at(cut, new.state or {})
            if len(fork.model_dump_json().encode()) > self._limits.max_fork_bytes:
                raise self._limits.exceeded("max_fork_bytes", "What the fork would reuse")
            return release, cut, fork

        return await asyncio.to_thread(cut_out)
