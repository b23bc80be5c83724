"""The routes of evaluations."""

import asyncio
from typing import Annotated

from fastapi import Query
from pydantic_core import from_json

from sabar.contracts.base import Contract, Json
from sabar.contracts.evaluations import EvaluatedRow, Evaluation, EvaluationComparison, RowChange
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.runtime.hosting.platform import Platform
from sabar_api.evaluations.comparison import Comparison, changed_settings
from sabar_api.evaluations.pairing import Side
from sabar_api.evaluations.start import NewEvaluation, begin
from sabar_api.idempotency import CREATES
from sabar_api.routing import PAGE_SIZE, Caller, Cursor, Limit, ThePlatform, api_router

router = api_router("evaluations")

Place = Annotated[
    str, Query(pattern=r"^\d{0,9}$", description="The `next` of the previous page", alias="cursor")
]


class EvaluatedSource(Contract):
    source: str
    """The workflow, as JSON."""


@router.post("/workflows/{name}/evaluations", status_code=202, openapi_extra=CREATES)
async def create_evaluation(
    platform: ThePlatform,
    caller: Caller,
    name: str,
    new: NewEvaluation = NewEvaluation(),  # noqa: B008 (it is frozen)
) -> Evaluation:
    """Run the workflow on each row of its table."""
    return await begin(platform, caller, name, new)


@router.get("/evaluations")
async def list_evaluations(
    platform: ThePlatform,
    caller: Caller,
    workflow: str | None = None,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> Page[Evaluation]:
    """Newest first."""
    return await platform.evaluations.page(caller.org, workflow, cursor or None, limit)


@router.get("/evaluations/{evaluation}")
async def get_evaluation(platform: ThePlatform, caller: Caller, evaluation: str) -> Evaluation:
    return await platform.evaluations.get(caller.org, evaluation)


@router.get("/evaluations/{evaluation}/source")
async def get_evaluated_source(
    platform: ThePlatform, caller: Caller, evaluation: str
) -> EvaluatedSource:
    """The workflow that it ran on."""
    return EvaluatedSource(source=await _source(platform, caller.org, evaluation))


@router.get("/evaluations/{evaluation}/rows")
async def list_evaluated_rows(
    platform: ThePlatform,
    caller: Caller,
    evaluation: str,
    place: Place = "",
    limit: Limit = PAGE_SIZE,
) -> Page[EvaluatedRow]:
    """In the table's order."""
    found = await platform.evaluations.get(caller.org, evaluation)
    places, following = _window(place, limit, found.rows)
    rows = await platform.evaluations.rows_at(caller.org, found, places)
    return Page(items=rows, next=following)


@router.get("/evaluations/{evaluation}/comparisons/{baseline}")
async def compare_evaluations(
    platform: ThePlatform, caller: Caller, evaluation: str, baseline: str
) -> EvaluationComparison:
    """What changed since the baseline, in total."""
    before, after = await _sides(platform, caller.org, baseline, evaluation)
    nodes: list[Json] = [
        from_json(await _source(platform, caller.org, each))["nodes"]
        for each in (baseline, evaluation)
    ]
    settings = list(changed_settings(*nodes))
    return await asyncio.to_thread(lambda: Comparison(before, after).in_total(settings))


@router.get("/evaluations/{evaluation}/comparisons/{baseline}/rows")
async def compare_evaluated_rows(
    platform: ThePlatform,
    caller: Caller,
    evaluation: str,
    baseline: str,
    place: Place = "",
    limit: Limit = PAGE_SIZE,
    incomparable: bool = False,
) -> Page[RowChange]:
    """The rows that both ran on: worse ones first, then mixed, better and unchanged ones.

    Those whose scores cannot be compared are listed only with `incomparable`.
    """
    sides, store = await _sides(platform, caller.org, baseline, evaluation), platform.evaluations
    ranked = await asyncio.to_thread(lambda: Comparison(*sides).ranked())
    # A client that does not ask for them may know only the four other trends.
    ranked = [row for row in ranked if incomparable or row[0] != "incomparable"]
    places, following = _window(place, limit, len(ranked))
    shown = [ranked[index] for index in places]
    before = await store.rows_at(
        caller.org, sides[0].evaluation, [old.index for _, old, _ in shown]
    )
    after = await store.rows_at(caller.org, sides[1].evaluation, [new.index for _, _, new in shown])
    if not len(shown) == len(before) == len(after):
        raise SabarError("not_found", "One of the evaluations has just been deleted")
    changes = zip(shown, before, after, strict=True)
    items = [RowChange(trend=row[0], before=old, after=new) for row, old, new in changes]
    return Page(items=items, next=following)


@router.post("/evaluations/{evaluation}/cancel", status_code=202)
async def cancel_evaluation(platform: ThePlatform, caller: Caller, evaluation: str) -> Evaluation:
    """Stop its runs and start no more. The rows that are done keep their scores."""
    await platform.evaluations.ask_to_cancel(caller.org, evaluation)
    found = await platform.evaluations.get(caller.org, evaluation)
    if found.status == "finished":
        raise SabarError("conflict", "The evaluation has already finished")
    return found


@router.delete("/evaluations/{evaluation}", status_code=204)
async def delete_evaluation(platform: ThePlatform, caller: Caller, evaluation: str) -> None:
    """With its rows and scores. Its runs stay."""
    found = await platform.evaluations.get(caller.org, evaluation)
    if found.ended_at is None:
        raise SabarError("conflict", "The evaluation is still running: cancel it first")
    await platform.evaluations.delete(caller.org, evaluation)
    details = {"workflow": found.workflow}
    await platform.audit.record(caller.org, caller, "evaluation.deleted", evaluation, details)


def _window(place: str, limit: int, total: int) -> tuple[range, str | None]:
    first = int(place or 0)
    end = min(first + limit, total)
    return range(first, end), str(end) if end < total else None


async def _source(platform: Platform, org: str, evaluation: str) -> str:
    stored = await platform.evaluations.stored(org, evaluation)
    return await platform.workflows.source(org, stored["definition"])


async def _sides(platform: Platform, org: str, *ids: str) -> list[Side]:
    sides = []
    for evaluation in [await platform.evaluations.get(org, id_) for id_ in ids]:
        if evaluation.ended_at is None:
            raise SabarError("conflict", f"The evaluation '{evaluation.id}' is still running")
        sides.append(Side(evaluation, await platform.evaluations.figures(org, evaluation.id)))
    return sides
