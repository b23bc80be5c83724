"""Read runs from their summaries and logs, as the API shows them."""

import asyncio
from functools import partial

from sabar.contracts.access import Actor
from sabar.contracts.base import Contract
from sabar.contracts.facts import Fact
from sabar.contracts.failures import TooNew
from sabar.contracts.forks import Comparison
from sabar.contracts.pages import Page
from sabar.contracts.runs import Run, RunError, StepView
from sabar.contracts.workflow import Workflow
from sabar.engine.forks.comparison import compare
from sabar.engine.forks.step_details import StepDetails, read_details
from sabar.engine.machine.state import RunState
from sabar.engine.machine.step_page import StepPage
from sabar.engine.machine.views import view_of
from sabar.runtime.hosting.heavy_work import in_thread
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.runs.pause_causes import pause_cause_of
from sabar.runtime.runs.weights import Scale
from sabar.runtime.storage.parked_messages import ParkedMessages
from sabar.runtime.storage.run_log import RunLog
from sabar.runtime.storage.summaries import Summaries
from sabar.runtime.storage.workflows import Workflows


class RunOrigin(Contract):
    source: str
    """The workflow, as JSON."""
    trigger: str
    started_by: Actor | None
    trace_url: str | None


class RunReader:
    """Build the API's views of a run."""

    def __init__(
        self,
        summaries: Summaries,
        log: RunLog,
        workflows: Workflows,
        parked: ParkedMessages,
        settings: Settings,
    ) -> None:
        self._summaries = summaries
        self._log = log
        self._workflows = workflows
        self._parked = parked
        self._settings = settings

    async def view(self, org: str, run_id: str) -> Run:
        summary = await self._summaries.get(org, run_id)
        state = await self._log.load(org, run_id)
        view = view_of(state, summary)
        if not state.ended:
            cause = await pause_cause_of(self._workflows.pauses, self._summaries, summary, state)
            view = view.model_copy(update={"paused": cause})
        if not view.ended_at and (reason := await self._parked.reason(org, run_id)):
            return view.model_copy(update={"stalled": RunError.of(reason)})
        return view

    async def view_after_start(self, org: str, run_id: str) -> Run:
        """Show a run that this request has just stored, as not begun if its log is too new.

        An error here would have the caller try again, and so start a second run.
        """
        try:
            return await self.view(org, run_id)
        except TooNew:
            return view_of(RunState(org, run_id), await self._summaries.get(org, run_id))

    async def steps(self, org: str, run_id: str, first: int, limit: int | None) -> Page[StepView]:
        await self._summaries.get(org, run_id)
        history = StepPage(RunState(org, run_id), first, limit)
        async for commit in self._log.read(org, run_id):
            for fact in commit.facts:
                history.read(fact)
        return history.page()

    async def origin(self, org: str, run_id: str) -> RunOrigin:
        summary = await self._summaries.get(org, run_id)
        # In this order: the stored start is dropped only once the log has it.
        start = await self._summaries.stored_start(org, run_id)
        origin = start.origin if start else (await self._log.load(org, run_id)).origin
        assert origin is not None
        viewer = self._settings.trace_url
        return RunOrigin(
            source=await self._workflows.source(org, origin.definition),
            trigger=origin.trigger,
            started_by=origin.actor,
            trace_url=f"{viewer}{summary.trace_id}" if viewer else None,
        )

    async def compare(self, org: str, run_id: str, other_id: str) -> Comparison:
        left, right = [await self._summaries.get(org, id_) for id_ in (run_id, other_id)]
        ours, our_details = await self._detailed_steps(org, run_id)
        theirs, their_details = await self._detailed_steps(org, other_id)
        steps = await asyncio.to_thread(compare, ours, theirs, our_details, their_details)
        return Comparison(left=left, right=right, steps=steps)

    async def facts(self, org: str, run_id: str) -> list[Fact]:
        """Read a whole log into memory, if it fits: a small one can stand for gigabytes."""
        most, facts = self._settings.max_state_bytes, list[Fact]()
        scale, weighed, weight = Scale(most), 0, 0
        async for commit in self._log.read(org, run_id):
            facts += commit.facts
            if (weight := weight + commit.weight) > most:
                weight = await in_thread(org, partial(scale.add, facts[weighed:]))
                weighed = len(facts)
            if weight > most:
                subject = "The run's history, which a fork or a comparison reads whole,"
                raise self._settings.exceeded("max_state_bytes", subject)
        return facts

    async def _detailed_steps(
        self, org: str, run_id: str
    ) -> tuple[list[StepView], dict[str, StepDetails]]:
        facts, workflow = await self.facts(org, run_id), None
        if origin := next((fact.origin for fact in facts if fact.kind == "run_started"), None):
            source = await self._workflows.source(org, origin.definition)
            workflow = Workflow.model_validate_json(source)
        return await asyncio.to_thread(read_details, RunState(org, run_id), facts, workflow)
