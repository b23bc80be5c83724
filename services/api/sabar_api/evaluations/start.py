"""Start an evaluation: freeze its workflow and copy its rows."""

from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Self

from pydantic import Field, model_validator
from pydantic_core import from_json, to_json

from sabar.blocks.scoring import TableTrigger
from sabar.contracts import subjects
from sabar.contracts.access import Principal
from sabar.contracts.base import Json, Name, UserInput
from sabar.contracts.evaluations import Evaluation, EvaluationOptions
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.messages import Message
from sabar.contracts.people import Label
from sabar.contracts.tables import DataTable, Row
from sabar.engine.evaluation import trials
from sabar.engine.expressions.conditions import compiled
from sabar.engine.expressions.lookup import in_event
from sabar.engine.expressions.placeholders import Renderer
from sabar.runtime.hosting.heavy_work import computed
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.evaluations import Evaluations
from sabar.runtime.storage.pauses import pauses_in
from sabar.runtime.storage.summaries import in_time_order
from sabar.runtime.storage.tables import Tables
from sabar.runtime.storage.tombstones import Tombstones
from sabar.runtime.storage.workflows import Release, Workflows
from sabar_api.drafts import WorkflowDrafts

_AT_ONCE = 200
_LARGEST = 2**31 - 1


class NewEvaluation(UserInput):
    trigger: str | None = None
    """The `evaluation_trigger` to start at, needed when there are several."""
    draft: bool = False
    """Evaluate the draft in place of the published version."""
    version: Annotated[int, Field(ge=1, le=_LARGEST)] | None = None
    """Evaluate this version in place of the published one."""
    source: str | None = None
    """Evaluate this YAML or JSON workflow, which is not saved."""
    settings: dict[str, dict[str, Json]] = Field(default_factory=dict)
    """By node: settings to change for this evaluation alone."""
    table: Name | None = None
    """In place of the trigger's."""
    limit: Annotated[int, Field(ge=1)] | None = None
    """Only the first rows that pass the filter."""
    label: Label | None = None

    @model_validator(mode="after")
    def _names_one_workflow(self) -> Self:
        if self.draft and self.source is not None:
            raise ValueError("give either `draft` or `source`")
        if self.version and (self.draft or self.source is not None):
            raise ValueError("`version` goes with neither `draft` nor `source`")
        return self


class EvaluationStarter:
    """Store a new evaluation with its rows, for an orchestrator to run."""

    def __init__(
        self,
        evaluations: Evaluations,
        workflows: Workflows,
        drafts: WorkflowDrafts,
        tables: Tables,
        tombstones: Tombstones,
        bus: Bus,
        limits: Limits,
    ) -> None:
        self._evaluations = evaluations
        self._workflows = workflows
        self._drafts = drafts
        self._tables = tables
        self._tombstones = tombstones
        self._bus = bus
        self._limits = limits

    async def start(self, caller: Principal, name: str, new: NewEvaluation) -> Evaluation:
        org, store = caller.org, self._evaluations
        release = await self._release(org, name, new)
        node, trigger = _trigger(release, new.trigger)
        table = await self._tables.get(org, new.table or trigger.table)
        _check_columns(release, node, trigger, table)
        written = trials.written_columns(release.plan, node) - _input_columns(trigger)
        outputs = written - await self._columns_read(release, node)
        columns = tuple(column for column in table.columns if column not in written)
        id_ = f"eval_{in_time_order()}"
        await store.reserve(org, id_)
        try:
            count, batch = 0, list[Row]()
            passes, place = _Filter(trigger.filter, self._limits), 0
            async for row in self._tables.each_row(org, table.name):
                place += 1
                batch += [row] if await computed(org, partial(passes, row, place)) else []
                if count + len(batch) == new.limit:
                    break
                if len(batch) == _AT_ONCE:
                    await store.add_rows(org, id_, count, batch, columns)
                    count, batch = count + len(batch), []
            if batch:
                await store.add_rows(org, id_, count, batch, columns)
            if not (count := count + len(batch)):
                cause = "none passes the filter" if place else "it is empty"
                raise SabarError("invalid_request", f"'{table.name}' has no row to run on: {cause}")
        except SabarError:
            await store.delete(org, id_)
            raise
        evaluation = Evaluation(
            id=id_,
            label=new.label,
            workflow=name,
            version=release.version,
            generation=release.generation,
            trigger=node,
            table=table.name,
            columns=columns,
            outputs=tuple(sorted(outputs)),
            options=EvaluationOptions(
                draft=new.draft and not new.settings,
                table=new.table,
                limit=new.limit and min(new.limit, _LARGEST),
            ),
            metrics=trials.measures(release.plan, node),
            status="running",
            rows=count,
            done=0,
            totals=None,
            started_by=caller.actor,
            created_at=datetime.now(UTC),
            ended_at=None,
        )
        await store.begin(org, evaluation, release.definition)
        await self._bus.hint(subjects.EVALUATION_DUE, Message())
        return evaluation

    async def _release(self, org: str, name: str, new: NewEvaluation) -> Release:
        drafts, text = self._drafts, new.source
        if text is None:
            document = await drafts.get(org, name)
            text = document["draft"]
            if not new.draft:
                published = await self._published(document, new.version)
                if not new.settings:
                    _refuse_if_paused(document)
                    return published
                text = await self._workflows.source(org, published.definition)
        generation = await self._tombstones.generation(org, name)
        workflow = {"org": org, "name": name, "generation": generation}
        release, _ = await drafts.freeze(workflow | {"draft": text})
        if release.plan.workflow.name != name:
            message = f"The source is of '{release.plan.workflow.name}', and not of '{name}'"
            raise SabarError("invalid_request", message)
        if new.settings:
            text = _changed(await self._workflows.source(org, release.definition), new.settings)
            release, _ = await drafts.freeze(workflow | {"draft": text})
        return release

    async def _published(self, document: Document, version: int | None) -> Release:
        if version is None:
            return await self._workflows.release(document)
        org, name, generation = document["org"], document["name"], document.get("generation", 0)
        found = await self._workflows.versions.of(org).get({"name": name, "version": version})
        if found is None or found.get("generation", 0) != generation:
            raise SabarError("not_found", f"The workflow '{name}' has no version {version}")
        plan = await self._workflows.plan(org, found["definition"])
        return Release(org, name, version, found["definition"], plan, generation)

    async def _columns_read(self, release: Release, trigger: str) -> set[str]:
        nodes = from_json(await self._workflows.source(release.org, release.definition))["nodes"]
        return trials.columns_in([settings for node, settings in nodes.items() if node != trigger])


def _input_columns(trigger: TableTrigger) -> set[str]:
    return {trigger.input} if isinstance(trigger.input, str) else set(trigger.input or ())


def _refuse_if_paused(workflow: Document) -> None:
    """Its rows would wait for the resume, which whoever mends the workflow is not ready for."""
    if pauses_in(workflow).current:
        name = workflow["name"]
        message = f"The workflow '{name}' is paused. Evaluate its draft, or resume it first"
        raise SabarError("conflict", message)


def _changed(source: str, settings: dict[str, dict[str, Json]]) -> str:
    workflow = from_json(source)
    nodes = workflow["nodes"]
    for node, changes in settings.items():
        if node not in nodes:
            raise SabarError("invalid_request", f"There is no node '{node}': {', '.join(nodes)}")
        nodes[node] = {
            key: value for key, value in (nodes[node] | changes).items() if value is not None
        }
    return to_json(workflow).decode()


def _trigger(release: Release, asked: str | None) -> tuple[str, TableTrigger]:
    triggers = release.plan.triggers.items()
    found = {node: block for node, block in triggers if isinstance(block, TableTrigger)}
    if not found:
        what = "published version" if release.version else "workflow"
        raise SabarError("invalid_request", f"This {what} has no `evaluation_trigger`")
    node = next(iter(found)) if asked is None and len(found) == 1 else asked
    if node is None or node not in found:
        raise SabarError("invalid_request", f"Name the `trigger` to start at: {', '.join(found)}")
    return node, found[node]


def _check_columns(release: Release, node: str, trigger: TableTrigger, table: DataTable) -> None:
    """Refuse a column that the table lacks. It would read as blank cells, which are no error."""
    needed = trials.expected_columns(release.plan, node) | trials.columns_in(trigger.filter)
    if absent := sorted((needed | _input_columns(trigger)) - set(table.columns)):
        message = f"The table '{table.name}' has no column '{absent[0]}'"
        raise SabarError("invalid_request", f"{message}. It has: {', '.join(table.columns)}")


class _Filter:
    def __init__(self, condition: str | None, limits: Limits) -> None:
        self._condition = compiled(condition) if condition else None
        self._limits = limits

    def __call__(self, row: Row, place: int) -> bool:
        if self._condition is None:
            return True
        filling = Renderer(lambda _, path: in_event({"body": row.cells}, path), self._limits)
        try:
            return self._condition.holds(filling.resolve)
        except SabarError as error:
            if error.failure.code == "missing_value":
                return False
            raise SabarError(error.failure.code, f"The filter, on row {place:,}: {error}") from None
