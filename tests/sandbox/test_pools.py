"""Pools in processes of their own. Those of the sandbox have no decryption key."""

import asyncio

import psutil
import pytest

from tests.sandbox.agents import download, python, shell, upload
from tests.support.deployment import SERVICES, Deployment, start
from tests.support.flows import example, one_step
from tests.support.provider import Say, in_order
from tests.support.user import ok
from tests.support.waiting import until

SALES = "\ufeffregion;sales\r\nThiès;10\r\nDakar;30\r\nThiès;5\r\n".encode()
CHART = """
import pandas as pd
totals = pd.read_csv("sales.csv", sep=";").groupby("region").sales.sum()
totals.to_csv("totals.csv")
totals.plot.bar().figure.savefig("chart.png")
totals.to_dict()
"""


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("pools"), SABAR_SANDBOX_SLOTS="1") as apart:
        pools = {"tool-executor": "network"}
        start(*(apart.service(name, pool=pools.get(name)) for name in SERVICES))
        apart.environment = apart.environment | {"SABAR_ENCRYPTION_KEYS": "", "SABAR_ADMIN_KEY": ""}
        yield apart


@pytest.fixture
def replica(deployment):
    made = []

    async def another():
        made.append(deployment.service("tool-executor", pool="sandbox"))
        await asyncio.to_thread(made[-1].start)
        return made[-1]

    yield another
    for process in made:
        process.kill()


def sleepers(process):
    return [each for each in psutil.Process(process.pid).children(True) if each.name() == "sleep"]


async def test_the_example_charts_a_csv_and_another_replica_has_the_files(author, model, replica):
    first = await replica()

    def script(seen):
        if len(seen.tool_results) == 1:
            first.kill()
        return answers(seen)

    answers = in_order(python(CHART), shell("ls; cat totals.csv"), Say("Dakar leads."))
    model.script = script
    await author.publish(example("data-analyst"))
    run = await author.start("Chart it", attachments=[await upload(author, "sales.csv", SALES)])
    await until(lambda: len(model.requests) == 2)
    await replica()
    run = await author.ended(run["id"])

    charted, listed = model.requests[-1].tool_results
    assert charted.startswith("{'Dakar': 30, 'Thiès': 15}\n[File for the user: chart.png")
    assert listed == "chart.png\nsales.csv\ntotals.csv\nregion,sales\nDakar,30\nThiès,15"
    assert [file["name"] for file in run["files"]] == ["chart.png", "totals.csv"]
    assert (await download(author, run["files"][0])).startswith(b"\x89PNG")


async def test_a_full_sandbox_pool_holds_up_no_http_call(author, replica):
    pool = await replica()
    code = "import os\ndef main(input): os.system(f'sleep {input}')"
    await author.publish(one_step(type="code", code=code, timeout=200), "slow")
    await author.publish(one_step(type="http", connection="shop", url="/orders/1"))
    slow = [(await author.start(200, "slow"))["id"] for _ in range(3)]
    await until(lambda: sleepers(pool))
    assert (await author.run())["status"] == "succeeded"
    assert len(sleepers(pool)) == 1
    assert [(await author.get(run))["ended_at"] for run in slow] == [None] * 3

    for run in reversed(slow):
        ok(await author.api.post(f"/runs/{run}/cancel"))
    assert (await author.run("0", "slow"))["status"] == "succeeded"


async def test_a_killed_worker_takes_its_sandbox_along_and_the_call_runs_again(author, replica):
    first = await replica()
    code = "import os\ndef main(input): return os.system('sleep 3')"
    await author.publish(one_step(type="code", code=code))
    run = await author.start("go")
    [sleeper] = await until(lambda: sleepers(first))
    sleeper.suspend()  # So that it cannot end by itself.
    psutil.Process(first.pid).kill()
    await until(lambda: not sleeper.is_running())
    await replica()
    assert (await author.ended(run["id"]))["last_output"] == "0"
