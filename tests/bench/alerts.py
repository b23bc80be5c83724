"""Measures alerts and the `run_failed` trigger, and fails if either says too much or too little.

`checks` times one check of an organisation with many runs and rules. `outage` queues runs while
their provider is down, and counts the mails. `failures` counts the runs that failures start. The
last two have two replicas, of which one gets a SIGKILL.
"""

import argparse
import asyncio
import statistics
import tempfile
import time
from collections import Counter
from contextlib import asynccontextmanager
from pathlib import Path

from sabar.runtime.security.secrets import new_key
from tests.alerts.rig import Rig, summary
from tests.bench.outage import all_runs
from tests.bench.stage import is_accepted, load, report
from tests.support.bare import bare_platform
from tests.support.deployment import Deployment, start
from tests.support.mail import ACCOUNT, Mailbox
from tests.support.provider import Fail, Say, ScriptedProvider
from tests.support.user import User, ok
from tests.support.waiting import until

_HOOK = {"type": "webhook", "path": "night", "auth": "none", "next": "step"}
_WORKFLOWS = 100
_MONTH = 30 * 86400
_BATCH = 10_000
_PATIENCE = 900


async def checks(options, deployment):
    """A month of runs, of which one in fifty failed. Then one workflow fails, and all queue."""
    async with bare_platform(deployment, encryption_keys=new_key()) as platform:
        await platform.prepare()
        rig, table = Rig(platform), platform.database.table("runs").unjournaled
        names = [f"flow-{n}" for n in range(_WORKFLOWS)]
        for name in names:
            await rig.workflow(name)

        def stored(n):
            status = "failed" if n % 50 == n // 50 % 50 else "succeeded"
            at = rig.now - _MONTH * (1 - n / options.stored)
            return summary(rig.org, names[n % _WORKFLOWS], status, at)

        for first in range(0, options.stored, _BATCH):
            await table.insert_many(map(stored, range(first, min(first + _BATCH, options.stored))))
        usual = {"failure_rate": {}, "backlog": {}, "old_approvals": {}, "connection": {}}
        await rig.rule("all")
        figures = {"ms, one rule": await _milliseconds(rig)}
        for n in range(options.rules - 1):
            await rig.rule(
                f"r{n}", workflow=names[n % _WORKFLOWS], silence={"after": "1d"}, **usual
            )
        figures["ms, every rule"] = await _milliseconds(rig)
        await rig.runs(options.runs, "failed", names[0])
        for name in names:
            await rig.runs(max(1, options.runs // _WORKFLOWS), "queued", name, ago=3600)
        figures["ms, every rule, in an incident"] = await _milliseconds(rig)
        assert await rig.told() == [("hook", "opened")]
        return figures


async def _milliseconds(rig):
    times = []
    for _ in range(5):
        began = time.perf_counter()
        await rig.check(15)
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times)


@asynccontextmanager
async def replicas(deployment):
    """Give a user of one replica, and the other replica."""
    kept, doomed = deployment.all_in_one(), deployment.all_in_one()
    await asyncio.to_thread(start, kept, doomed)
    async with User(kept.url, deployment.admin_key) as user:
        yield user, doomed


async def _is_drained(user):
    await asyncio.sleep(0.5)
    statuses = ("queued", "running", "waiting", "running", "queued")
    return not any([await user.runs(status=each, limit=1) for each in statuses])


async def outage(options, deployment):
    back = asyncio.Event()
    async with (
        replicas(deployment) as (user, doomed),
        ScriptedProvider(
            lambda _: Say("Ok") if back.is_set() else Fail(503), record=False
        ) as model,
        Mailbox() as box,
    ):
        await user.connect_model(model)
        await user.connect("mail", "smtp", base_url=box.url, secret="dummy", **ACCOUNT)
        llm = {"type": "chat_model", "connection": "openai", "model": "small-1"}
        step = {"type": "agent", "uses": {"model": "llm"}}
        await user.publish({"hook": _HOOK, "step": step, "llm": llm}, "night")
        fifth = options.seconds / 5
        conditions = {
            "connection": {"down_for": fifth},
            "backlog": {"age": 2 * fifth},
            "silence": {"after": 3 * fifth},
            "failure_rate": {},
        }
        for name, limits in conditions.items():
            rule = {"notify": {"connection": "mail", "to": "ops@example.com"}, name: limits}
            ok(await user.api.put(f"/alerts/{name}", json=rule | {"over_after": fifth}))

        began = time.monotonic()
        sending = load(f"{user.url}/hooks/{user.org}/night", options.runs, 16, is_accepted)
        sent = asyncio.create_task(sending)
        await until(lambda: box.letters, _PATIENCE)
        figures = {"seconds to the alert": time.monotonic() - began}
        await asyncio.sleep(1)
        doomed.kill()
        await sent
        await asyncio.sleep(began + options.seconds - time.monotonic())
        figures["mails during the outage"] = len(box.letters)
        back.set()
        await until(lambda: _is_drained(user), _PATIENCE)
        # Nothing runs any longer, which is a silence of its own.
        ok(await user.api.put("/alerts/silence", json=rule | {"over_after": fifth}))
        await until(lambda: "Incident over" in box.letters[-1]["Subject"], _PATIENCE)
        [incident] = ok(await user.api.get("/incidents"))["items"]
        assert len(box.letters) == 2, [each["Subject"] for each in box.letters]
        return figures | {"problems in the incident": len(incident["problems"]), "mails in all": 2}


async def failures(options, deployment):
    async with replicas(deployment) as (user, doomed):
        await user.publish({"hook": _HOOK, "step": {"type": "fail"}}, "night")
        tags = {"failed": "{input.run}"}
        await user.publish({"failed": {"type": "run_failed", "tags": tags}}, "each")
        await user.publish({"failed": {"type": "run_failed", "once_per": "1h"}}, "once")
        url, half = f"{user.url}/hooks/{user.org}/night", options.runs // 2
        await load(url, half, 16, is_accepted)
        doomed.kill()
        await load(url, options.runs - half, 16, is_accepted)
        await until(lambda: _is_drained(user), _PATIENCE)
        failed = Counter(each["id"] for each in await all_runs(user, workflow="night"))
        told = Counter(each["tags"]["failed"] for each in await all_runs(user, workflow="each"))
        once = len(await all_runs(user, workflow="once"))
    assert (len(failed), told, once) == (options.runs, failed, 1)
    return {"failures": len(failed), "runs started": told.total(), "with once_per": once}


CASES = {"checks": checks, "outage": outage, "failures": failures}


async def benchmark(options):
    with tempfile.TemporaryDirectory() as folder, Deployment(Path(folder)) as deployment:
        return {options.case: await CASES[options.case](options, deployment)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", choices=list(CASES), default="checks")
    parser.add_argument("--runs", type=int, default=5000, help="that fail or queue")
    parser.add_argument("--stored", type=int, default=1_000_000, help="past runs, for `checks`")
    parser.add_argument("--rules", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=300, help="of the outage")
    parser.add_argument("--json", action="store_true")
    report(benchmark, parser.parse_args())
