"""The routes of evaluations."""

import asyncio
from typing import Annotated

from fastapi import Query
from pydantic_core import from_json

from sabar.contracts.base import Contract, Json
from sabar.contracts.evaluations import EvaluatedRow, Evaluation, EvaluationComparison, RowChange
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.contracts.pauses import WORKFLOW_PAUSED
from sabar.contracts.runs import RunError
from sabar.runtime.storage.evaluations import Evaluations
from sabar.runtime.storage.workflows import Workflows
from sabar_api.evaluations.comparison import Comparison, changed_settings
from sabar_api.evaluations.pairing import Side
from sabar_api.evaluations.start import NewEvaluation
from sabar_api.idempotency import CREATES
from sabar_api.routing import PAGE_SIZE, Caller, Cursor, Limit, api_router
from sabar_api.wiring import TheAudit, TheEvaluations, TheEvaluationStarter, TheWorkflows

router = api_router("evaluations")

RowCursor = Annotated[
    str, Query(pattern=r"^\d{0,9}$", description="The `next` of the previous page", alias="cursor")
]


class EvaluatedSource(Contract):
    source: str
    """The workflow, as JSON."""


@router.post("/workflows/{name}/evaluations", status_code=202, openapi_extra=CREATES)
async def create_evaluation(
    evaluation_starter: TheEvaluationStarter,
    caller: Caller,
    name: str,
    new: NewEvaluation = NewEvaluation(),  # noqa: B008 (it is frozen)
) -> Evaluation:
    """Run the workflow on each row of its table."""
    return await evaluation_starter.start(caller, name, new)


@router.get("/evaluations")
async def list_evaluations(
    evaluations: TheEvaluations,
    caller: Caller,
    workflow: str | None = None,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> Page[Evaluation]:
    """List the evaluations, newest first."""
    return await evaluations.page(caller.org, workflow, cursor or None, limit)


@router.get("/evaluations/{evaluation}")
async def get_evaluation(
    evaluations: TheEvaluations, workflows: TheWorkflows, caller: Caller, evaluation: str
) -> Evaluation:
    found = await evaluations.get(caller.org, evaluation)
    may_wait = found.status == "running" and found.version is not None
    if may_wait and await workflows.is_paused(caller.org, found.workflow):
        message = "Its workflow is paused. It goes on once that is resumed"
        return found.model_copy(update={"stalled": RunError(code=WORKFLOW_PAUSED, message=message)})
    return found


@router.get("/evaluations/{evaluation}/source")
async def get_evaluated_source(
    evaluations: TheEvaluations, workflows: TheWorkflows, caller: Caller, evaluation: str
) -> EvaluatedSource:
    """Give the workflow that an evaluation ran on."""
    return EvaluatedSource(source=await _source(evaluations, workflows, caller.org, evaluation))


@router.get("/evaluations/{evaluation}/rows")
async def list_evaluated_rows(
    evaluations: TheEvaluations,
    caller: Caller,
    evaluation: str,
    place: RowCursor = "",
    limit: Limit = PAGE_SIZE,
) -> Page[EvaluatedRow]:
    """List an evaluation's rows, in the table's order."""
    found = await evaluations.get(caller.org, evaluation)
    places, following = _page_range(place, limit, found.rows)
    rows = await evaluations.rows_at(caller.org, found, places)
    return Page(items=rows, next=following)


@router.get("/evaluations/{evaluation}/comparisons/{baseline}")
async def compare_evaluations(
    evaluations: TheEvaluations,
    workflows: TheWorkflows,
    caller: Caller,
    evaluation: str,
    baseline: str,
) -> EvaluationComparison:
    """Say what changed since the baseline, in total."""
    before, after = await _sides(evaluations, caller.org, baseline, evaluation)
    nodes: list[Json] = [
        from_json(await _source(evaluations, workflows, caller.org, each))["nodes"]
        for each in (baseline, evaluation)
    ]
    changes = list(changed_settings(*nodes))
    return await asyncio.to_thread(lambda: Comparison(before, after).in_total(changes))


@router.get("/evaluations/{evaluation}/comparisons/{baseline}/rows")
async def compare_evaluated_rows(
    evaluations: TheEvaluations,
    caller: Caller,
    evaluation: str,
    baseline: str,
    place: RowCursor = "",
    limit: Limit = PAGE_SIZE,
    incomparable: bool = False,
) -> Page[RowChange]:
    """The rows that both ran on: worse ones first, then mixed, better and unchanged ones.

    Those whose scores cannot be compared are listed only with `incomparable`.
    """
    sides = await _sides(evaluations, caller.org, baseline, evaluation)
    ranked = await asyncio.to_thread(lambda: Comparison(*sides).ranked())
    # A client that does not ask for them may know only the four other trends.
    ranked = [row for row in ranked if incomparable or row[0] != "incomparable"]
    places, following = _page_range(place, limit, len(ranked))
    shown = [ranked[index] for index in places]
    before = await evaluations.rows_at(
        caller.org, sides[0].evaluation, [old.index for _, old, _ in shown]
    )
    after = await evaluations.rows_at(
        caller.org, sides[1].evaluation, [new.index for _, _, new in shown]
    )
    if not len(shown) == len(before) == len(after):
        raise SabarError("not_found", "One of the evaluations has just been deleted")
    changes = zip(shown, before, after, strict=True)
    items = [RowChange(trend=row[0], before=old, after=new) for row, old, new in changes]
    return Page(items=items, next=following)


@router.post("/evaluations/{evaluation}/cancel", status_code=202)
async def cancel_evaluation(
    evaluations: TheEvaluations, caller: Caller, evaluation: str
) -> Evaluation:
    """Stop its runs and start no more. The rows that are done keep their scores."""
    await evaluations.ask_to_cancel(caller.org, evaluation)
    found = await evaluations.get(caller.org, evaluation)
    if found.status == "finished":
        raise SabarError("conflict", "The evaluation has already finished")
    return found


@router.delete("/evaluations/{evaluation}", status_code=204)
async def delete_evaluation(
    audit: TheAudit, evaluations: TheEvaluations, caller: Caller, evaluation: str
) -> None:
    """Delete an evaluation with its rows and scores. Its runs stay."""
    found = await evaluations.get(caller.org, evaluation)
    if found.ended_at is None:
        raise SabarError("conflict", "The evaluation is still running: cancel it first")
    details = {"workflow": found.workflow}
    async with audit.recording(caller.org, caller, "evaluation.deleted", evaluation, details):
        await evaluations.delete(caller.org, evaluation)


def _page_range(place: str, limit: int, total: int) -> tuple[range, str | None]:
    first = int(place or 0)
    end = min(first + limit, total)
    return range(first, end), str(end) if end < total else None


async def _source(evaluations: Evaluations, workflows: Workflows, org: str, evaluation: str) -> str:
    stored = await evaluations.stored(org, evaluation)
    return await workflows.source(org, stored["definition"])


async def _sides(evaluations: Evaluations, org: str, *ids: str) -> list[Side]:
    sides = []
    for evaluation in [await evaluations.get(org, id_) for id_ in ids]:
        if evaluation.ended_at is None:
            raise SabarError("conflict", f"The evaluation '{evaluation.id}' is still running")
        sides.append(Side(evaluation, await evaluations.figures(org, evaluation.id)))
    return sides
