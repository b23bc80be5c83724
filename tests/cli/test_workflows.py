import json

from tests.cli.terminal import finished
from tests.support.deployment import Deployment, start
from tests.support.flows import EXAMPLE, answer_to, question
from tests.support.user import User, ok


async def test_validate_reports_on_every_file_without_a_server(offline, tmp_path):
    (tmp_path / "typo.yaml").write_text(EXAMPLE.read_text().replace("respond:", "respnd:"))
    result = await offline("validate", "typo.yaml", "absent.yaml", EXAMPLE, status=1)
    assert result.err.splitlines() == [
        "typo.yaml: error: line 10, node 'hook', setting 'respnd': "
        "unknown setting 'respnd'; did you mean 'respond'?",
        "absent.yaml: error: No such file or directory",
    ]
    assert "'order-help' is valid" in result.out


async def test_validate_loads_no_server_or_client(offline):
    process = await offline.start("validate", EXAMPLE, "--json", PYTHONPROFILEIMPORTTIME="1")
    result = await finished(process)
    assert result.json["items"][0]["errors"] == []
    imported = {line.rpartition("|")[2].strip() for line in result.err.splitlines()}
    assert "typer" in imported
    assert not imported & {"httpx", "fastapi", "pymongo", "psutil"}


async def test_apply_publishes_what_it_can_and_places_the_servers_errors(sabar, author, tmp_path):
    other = EXAMPLE.read_text().replace("order-help", "other").replace(": shop", ": store")
    (tmp_path / "other.yaml").write_text(other)
    result = await sabar("apply", EXAMPLE, "other.yaml", status=1)
    assert "other.yaml: error: line 28, node 'lookup', setting 'block.connection'" in result.err
    assert "order-help: version 1 is published" in result.out
    answer = await author.anonymous.post(result.out.split()[-1], json=question("A-1"))
    assert ok(answer)["last_output"] == answer_to("A-1")


async def test_apply_tells_a_forms_address_from_a_webhooks(sabar, user, tmp_path):
    form = {"type": "form_trigger", "path": "join", "title": "Join", "fields": [{"name": "name"}]}
    nodes = {"form": form, "hook": {"type": "webhook", "path": "in", "auth": "none"}}
    (tmp_path / "flow.json").write_text(json.dumps({"format": 1, "name": "flow", "nodes": nodes}))
    base = f"{user.url}/hooks/{user.org}"
    lines = (await sabar("apply", "flow.json")).out.splitlines()
    assert set(lines[1:]) == {f"  Form: {base}/join", f"  POST {base}/in"}


async def test_apply_says_how_to_reach_a_server(offline):
    assert "Run `sabar up`, or set SABAR_URL" in (await offline("apply", EXAMPLE, status=1)).err


async def test_apply_never_gives_the_apis_address_for_a_trigger_that_runs_apart(offline, tmp_path):
    nodes = {
        "hook": {"type": "webhook", "path": "in", "auth": "none"},
        "yearly": {"type": "schedule", "cron": "0 9 1 1 *", "timezone": "Europe/Paris"},
    }
    (tmp_path / "flow.json").write_text(json.dumps({"format": 1, "name": "flow", "nodes": nodes}))

    async def apply(api):
        place = {"SABAR_URL": api.url, "SABAR_API_KEY": apart.admin_key}
        return (await offline("apply", "flow.json", **place)).out.splitlines()

    with Deployment(tmp_path / "apart") as apart:
        trigger, unaware = apart.service("trigger"), apart.service("api")
        apart.environment = apart.environment | {"SABAR_TRIGGER_URL": f"{trigger.url}/"}
        told = apart.service("api")
        start(trigger, unaware, told)
        assert "POST /hooks/default/in on the trigger service" in (await apply(unaware))[1]
        _, hook, schedule = await apply(told)
        async with User(told.url, apart.admin_key) as user:
            assert (await user.anonymous.post(hook.split()[-1])).status_code == 202
    assert schedule.endswith("-01-01 08:00:00 UTC")
