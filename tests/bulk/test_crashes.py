"""A process dies between any two writes of a replacement or a job, and another finishes."""

from contextlib import suppress

import pytest

from sabar.contracts.access import Principal, Role
from sabar.contracts.bulk import BulkRequest
from sabar.contracts.failures import SabarError
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.runs.replacements import replacer as replacer_module
from sabar_api import wiring
from sabar_api.bulk.runner import BulkRunner
from tests.bulk.orders import failed_runs, orders, refuse_broken, writes
from tests.support.bare import ORG, Crash, crash_once, store_run
from tests.support.flows import one_step
from tests.support.user import ok
from tests.support.waiting import until


@pytest.fixture
async def doomed(deployment):
    """Another replica beside the shared Sabar. What it holds is free at once."""
    urls = {"nats_url": deployment.nats.url, "mongo_url": deployment.mongo.url}
    platform = Platform(Settings(**urls, lease_seconds=1))
    await platform.first_release.prepare()
    await platform.bus.connect()
    yield platform
    await platform.close()


def editor(org):
    return Principal(kind="key", id="key", name="key", org=org, role=Role.EDITOR)


async def job_for(platform, org, **fields):
    asked = BulkRequest.model_validate({"action": "retry", "filter": {"workflow": "flow"}} | fields)
    return await wiring.bulk_requests(platform).job_for(editor(org), asked, "job_1")


def crash_after(monkeypatch, platform, count):
    """Die after that many of the writes that replace a run."""
    left = iter(range(count - 1))

    def counted(write):
        async def written(*arguments):
            result = await write(*arguments)
            if next(left, None) is None:
                raise Crash
            return result

        return written

    monkeypatch.setattr(platform.log, "append", counted(platform.log.append))
    marks = platform.summaries.replacements
    for name in ("begin", "create", "end"):
        monkeypatch.setattr(marks, name, counted(getattr(marks, name)))


async def test_a_turn_has_one_replacement_wherever_the_crash_comes(
    author, shop, doomed, monkeypatch
):
    shop.answer, runs = refuse_broken, []
    await author.publish(orders("/broken"))
    for number in range(7):
        runs.append((await author.run(f"o{number}", conversation=f"talk{number}"))["id"])
    await author.publish(orders())
    # A log is then copied in three commits, so there are seven writes in all.
    monkeypatch.setattr(replacer_module, "_FACTS_PER_COMMIT", 3)
    release = await doomed.replacer.checks.published(author.org, "flow")
    for count, run in enumerate(runs, 1):
        with monkeypatch.context() as patch, pytest.raises(Crash):  # noqa: PT012
            crash_after(patch, doomed, count)
            await doomed.replacer.replace(
                await doomed.replacer.checks.read(author.org, run), release
            )
        if count == 1:  # Nothing was decided yet.
            ok(await author.api.post(f"/runs/{run}/retry", json={"latest": True}))

    async def all_mended():
        found = await author.runs()
        ended = [run for run in found if run["status"] == "succeeded" or run.get("replaced_by")]
        return len(ended) == 14 and found

    listed = await until(all_mended)
    assert sorted(run["replaces"] for run in listed if run["conversation"]) == sorted(runs)
    assert writes(shop) == {(path, f"o{n}"): 1 for path in ("/charge", "/ship") for n in range(7)}


@pytest.mark.parametrize("latest", [False, True])
async def test_a_job_that_died_before_noting_a_run_does_not_act_on_it_again(
    author, shop, doomed, latest
):
    [run] = await failed_runs(author, shop, 1)
    job, actions = await job_for(doomed, author.org, latest=latest), wiring.bulk_actions(doomed)
    await actions.apply(job, run)

    async def failed_again():
        newest = (await author.runs())[0]
        return shop.paths.count("/broken") == 2 and newest["status"] == "failed"

    await until(failed_again)
    await actions.apply(job, run)
    assert shop.paths == ["/charge", "/broken", "/broken"]
    assert len(await author.runs()) == 1 + latest


async def test_no_run_moves_to_another_version_while_the_first_release_may_run(
    platform, monkeypatch
):
    monkeypatch.setattr(type(platform.first_release), "may_be_running", True)
    with pytest.raises(SabarError, match="until the upgrade"):
        await job_for(platform, ORG, latest=True)


@pytest.mark.parametrize(("latest", "most"), [(True, 4), (False, 3)])
async def test_a_job_keeps_to_half_the_backlog_or_to_the_cap(platform, monkeypatch, latest, most):
    runs, jobs = platform.database.table("runs").of(ORG), wiring.bulk_jobs(platform)
    await platform.summaries.index.build()
    await platform.summaries.prepare()
    for _ in range(10):
        await store_run(platform, one_step(type="wait", duration=1))
    await runs.update_all({}, {"$set": {"status": "failed", "error": {"code": "x", "message": ""}}})
    job = await job_for(platform, ORG)
    await jobs.create(job.model_copy(update={"latest": latest}))

    class Actions:
        async def apply(self, _job, run):
            taken = {"backlog": f"{ORG}/flow"} if latest else {"status": "running"}
            await runs.update({"_id": run}, {"$set": taken})

    limits = platform.settings.model_copy(update={"max_backlog_runs": 8, "workflow_concurrency": 3})
    stores = platform.summaries, platform.workflows, platform.replacer
    runner = BulkRunner(jobs, Actions(), *stores, limits)
    crash_once(monkeypatch, jobs, "add_items", after=True)

    async def is_waiting():
        with suppress(Crash):
            await runner.advance_due()
        return (await jobs.get(ORG, job.id)).waiting == "busy"

    await until(is_waiting)
    stored = await jobs.get(ORG, job.id)
    assert (stored.matched, stored.done) == (10, most)
