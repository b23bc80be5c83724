import asyncio
import shutil
from collections import Counter

from tests.support import deployment as processes
from tests.support.evaluations import (
    all_pages,
    echoing,
    ended,
    put_table,
    rows_of,
    start_evaluation,
)
from tests.support.provider import Say
from tests.support.waiting import until

ROWS, AT_ONCE = 1000, 50


async def test_each_of_a_thousand_rows_is_scored_once_through_a_crash(deployment, author, model):
    model.script = lambda seen: Say(seen.user)
    await put_table(author, [{"text": f"n{n}", "expected": f"n{n - n % 2}"} for n in range(ROWS)])
    await author.publish(echoing({"concurrency": AT_ONCE}, outputs={"run": "{run.id}"}))
    evaluation = await start_evaluation(author)
    await until(lambda: len(model.requests) > ROWS / 3)

    deployment.kill()
    shutil.rmtree(deployment.nats.store)
    assert len(model.requests) < ROWS
    second = deployment.all_in_one()
    await asyncio.to_thread(
        processes.start, deployment.nats, deployment.mongo, deployment.services[0], second
    )
    totals = (await ended(author, evaluation, seconds=200))["totals"]

    [metric], rows = totals["metrics"], await rows_of(author, evaluation)
    assert (totals["succeeded"], metric["scored"], metric["score"]["mean"]) == (ROWS, ROWS, 0.5)
    runs = [row["run"] for row in rows]
    assert sorted(run["id"] for run in await all_pages(author, "/runs")) == sorted(runs)
    assert [row["cells"]["run"] for row in await all_pages(author, "/tables/cases/rows")] == runs
    # Only a model call that the crash cut off is made again.
    assert sum(n > 1 for n in Counter(seen.user for seen in model.requests).values()) <= AT_ONCE
