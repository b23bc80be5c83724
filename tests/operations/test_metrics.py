"""A real Prometheus reads the metrics, and answers each query of the dashboard and the alerts."""

import asyncio
import json
import re

from aiohttp import web
from ruamel.yaml import YAML

from sabar.cli.local.programs import ensure_program
from tests.channels.telegram import SECRET_HEADER
from tests.deploy.containers import DEPLOY, Machine, answers
from tests.support.approvals import awaited, refund_then_report, refunds
from tests.support.deployment import Deployment
from tests.support.flows import one_step
from tests.support.user import User, ok
from tests.support.waiting import until

FILES = DEPLOY / "helm" / "sabar" / "files"
PANELS = json.loads((FILES / "dashboard.json").read_text())["panels"]
RULES = YAML(typ="safe").load(FILES / "alerts.yaml")["groups"][0]["rules"]


def prometheus(machine, target):
    scrape = {
        "job_name": "sabar",
        "static_configs": [{"targets": [target.removeprefix("http://")]}],
    }
    config = {"global": {"scrape_interval": "1s"}, "scrape_configs": [scrape]}
    config["rule_files"] = [str(FILES / "alerts.yaml")]
    address = machine.address("prometheus")
    command = [
        ensure_program("prometheus"),
        f"--config.file={machine.folder.write('prometheus.yml', json.dumps(config))}",
        f"--storage.tsdb.path={machine.folder.subfolder('prometheus')}",
        f"--web.listen-address={address}",
    ]
    machine.program("prometheus", command, lambda: answers(f"http://{address}/-/ready")).start()
    return f"http://{address}/api/v1"


async def make_traffic(user, model, shop):
    """One run waits for a person, one fails, one hangs and two queue behind it."""
    model.script = refund_then_report
    shop.answer = lambda got: asyncio.Future() if "/hang" in got.path else web.Response(status=404)
    await user.connect_model(model)
    await user.connect("shop", "http", base_url=shop.url)
    ok(
        await user.api.put(
            "/connections/openai/prices/gpt-5.4-mini", json={"input": 2, "output": 0}
        )
    )
    await user.publish(refunds(), "refunds")
    waiting = (await user.start("Refund me", "refunds"))["id"]
    await awaited(user, waiting)
    await user.publish(one_step(type="http", connection="shop", url="/{input}"))
    await user.run("missing")
    for _ in range(3):
        await user.start("hang")
    await leave_channel_tasks(user, shop)
    return (await user.get(waiting))["usage"]


async def leave_channel_tasks(user, shop):
    """A wrong link code is sent to two bots. Answering it hangs for one and fails for the other."""
    person = {"id": 1, "is_bot": False, "first_name": "Jo"}
    message = {"message_id": 1, "date": 1, "from": person, "chat": {"id": 1, "type": "private"}}
    update = {"update_id": 1, "message": message | {"text": "SABAR-" + 16 * "A"}}
    for name in ("hang", "gone"):
        fields = {"secret": f"1234567:{35 * 'a'}", "webhook_secret": "from-telegram"}
        await user.connect(name, "telegram", base_url=f"{shop.url}/{name}", **fields)
        ok(await user.hook(f"@{name}", json=update, headers={SECRET_HEADER: "from-telegram"}))


async def test_the_figures_are_right_and_every_panel_has_data(tmp_path, model, shop):
    with (
        Deployment(tmp_path / "sabar", SABAR_WORKFLOW_CONCURRENCY="1") as deployment,
        Machine(tmp_path) as machine,
    ):
        (worker := deployment.all_in_one()).start()
        api = await asyncio.to_thread(prometheus, machine, worker.url)
        async with User(worker.url, deployment.admin_key) as user:
            usage = await make_traffic(user, model, shop)

            async def values(query):
                answer = ok(await user.anonymous.get(f"{api}/query", params={"query": query}))
                return [float(each["value"][1]) for each in answer["data"]["result"]]

            expected = {
                f'sabar_backlog_runs{{org="{user.org}", workflow="flow"}}': 2,
                'sabar_queue_messages{queue="network"}': 1,
                'sabar_approvals_pending{kind="tool"}': 1,
                'sabar_runs_ended_total{workflow="flow", status="failed"}': 1,
                'sabar_call_failures_total{workflow="flow", code="http_status"}': 1,
                'sabar_call_seconds_count{queue="models"}': 1,
                'sabar_tokens_total{model="gpt-5.4-mini", kind="input"}': usage["input_tokens"],
                'sabar_cost_dollars_total{workflow="refunds"}': usage["cost"],
            }
            for query, value in expected.items():
                await until(lambda query=f"{query} == {value}": values(query))
            for target in (each for panel in PANELS for each in panel["targets"]):
                await until(lambda query=target["expr"]: values(query))
            for name in {each for rule in RULES for each in re.findall(r"sabar_\w+", rule["expr"])}:
                assert await values(name), name
            loaded = ok(await user.anonymous.get(f"{api}/rules"))["data"]["groups"][0]["rules"]
    assert [each["name"] for each in loaded] == [rule["alert"] for rule in RULES]
