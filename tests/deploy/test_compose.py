"""docker-compose.yml, as Compose renders it."""

import asyncio
import json
import secrets
import subprocess

import nats
import pytest
from pymongo import MongoClient

from sabar.cli.local.programs import ensure_program
from sabar.contracts import subjects
from sabar.contracts.personal_grants import CONSENT_LINK_PATH
from sabar.contracts.subjects import Queue
from tests.channels.buttons_contract import asking, card, link, message_with
from tests.channels.contract import ended_runs, publish
from tests.channels.service import FIRST
from tests.channels.telegram import TelegramService
from tests.cli.terminal import Terminal
from tests.deploy.containers import DEPLOY, Machine, answers, new_secrets, output_of
from tests.deploy.jaeger import Jaeger
from tests.deploy.journey import refund
from tests.mcp_blocks.flows import served
from tests.support.approvals import refund_then_report, refunds
from tests.support.chats import Gate, TextFollower, chat
from tests.support.collector import Collector
from tests.support.deployment import start
from tests.support.flows import ROOT, order_help
from tests.support.provider import Say, Wait
from tests.support.user import User, ok
from tests.support.waiting import until
from tests.support.widget import publish_embedded

SIX = {"trigger", "orchestrator", "model-gateway", "tool-executor", "guardrail", "approval"}


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    file = tmp_path_factory.mktemp("secrets") / "env"
    new_secrets(file)
    command = ensure_program("docker-compose"), "--env-file", file, "config", "--format", "json"
    return json.loads(output_of(*command, cwd=ROOT))["services"]


def mounted(machine, name, service, own):
    """Copies its files, and gives its command."""
    home = machine.folder.subfolder(name)
    own |= {"/etc/sabar": home, "/tmp/": f"{home}/", '"/data"': f'"{home}"'}
    for volume in service["volumes"]:
        if volume["type"] == "bind":
            text = machine.here((ROOT / volume["source"]).read_text(), own)
            (home / volume["target"].rpartition("/")[2]).write_text(text)
    program, *arguments = service["command"]
    return [ensure_program(program), *(machine.here(word, own) for word in arguments)]


def start_servers(machine, services):
    monitor, mongo = machine.address("nats:8222"), machine.places["mongo:27017"]
    own = {"0.0.0.0:4222": machine.places["nats:4222"], "127.0.0.1:8222": monitor}
    command = mounted(machine, "nats", services["nats"], own)
    _, *check = services["nats"]["healthcheck"]["test"]
    check = [machine.here(word, own | {"/data": own["/etc/sabar"]}) for word in check]

    def is_healthy():
        return subprocess.run(check, capture_output=True).returncode == 0

    bus = machine.program("nats", command, is_healthy, services["nats"]["environment"])
    command = mounted(machine, "mongo", services["mongo"], {})
    guard = services["mongo"]["entrypoint"][:-1]  # But for the image's own entry point.
    home = machine.folder.path / "mongo"
    command[:0] = (machine.here(word, {"/etc/sabar": home, "/data/db": home}) for word in guard)
    command += ["--auth", "--port", mongo.rpartition(":")[2], "--nounixsocket"]
    command += ["--dbpath", machine.folder.path / "mongo"]
    # Over the image's own.
    root = {"GLIBC_TUNABLES": "glibc.pthread.rseq=0"} | services["mongo"]["environment"]
    start(bus, machine.program("mongo", command, lambda: True, root))
    # As the image's entry point does.
    with MongoClient(mongo) as client:
        name, password = root["MONGO_INITDB_ROOT_USERNAME"], root["MONGO_INITDB_ROOT_PASSWORD"]
        client.admin.command("createUser", name, pwd=password, roles=["root"])


@pytest.fixture(scope="module")
def machine(tmp_path_factory, services):
    ours = {name: each for name, each in services.items() if each["image"] == "sabar"}
    with Machine(tmp_path_factory.mktemp("compose")) as machine:
        names = ("nats:4222", "mongo:27017", "jaeger:4318", *(f"{name}:8080" for name in ours))
        machine.places = {name: machine.address(name) for name in (*names, "localhost:8080")}
        start_servers(machine, services)
        soon = {"OTEL_BSP_SCHEDULE_DELAY": "100"}
        start(
            *(
                machine.sabar(name, each["command"], each["environment"] | soon, "/readyz")
                for name, each in ours.items()
            )
        )
        door = machine.places["localhost:8080"]
        own = {"0.0.0.0:8080": door, "127.0.0.11:53": machine.address("dns")}
        # Run by root, nginx would change to a user who may not exist. Others ignore this.
        own["daemon off;"] = "daemon off; user root;"
        command = mounted(machine, "door", services["door"], own)
        machine.url = f"http://{door}"
        machine.program("door", command, lambda: answers(f"{machine.url}/readyz")).start()
        yield machine
        # Only the test of that made any, as another client.
        assert "ermissions" not in machine.logs().replace(
            machine.processes["nats"].log.read_text(), ""
        )


@pytest.fixture
async def user(machine, services):
    async with User(machine.url, services["api"]["environment"]["SABAR_ADMIN_KEY"]) as member:
        yield member


def test_any_worker_scales_each_is_checked_and_only_some_hold_keys(services):
    assert {name for name, each in services.items() if "ports" in each} == {"door", "jaeger"}
    assert all("healthcheck" in each and "container_name" not in each for each in services.values())
    holders = {
        key: {name for name, each in services.items() if key in each.get("environment", ())}
        for key in ("SABAR_ENCRYPTION_KEYS", "SABAR_ADMIN_KEY")
    }
    assert holders == {
        "SABAR_ENCRYPTION_KEYS": {"api", "trigger", "model-gateway", "tool-network", "approval"},
        "SABAR_ADMIN_KEY": {"api"},
    }
    assert list(services["tool-sandbox"]["networks"]) == ["inside"]


@pytest.mark.parametrize("script", ["nats-health.sh", "mongo-start.sh"])
def test_a_server_s_script_fails_on_a_full_disk(tmp_path, script):
    on_a_small_disk = 'mount -t tmpfs -o size=1m disk "$1" && sh "$0" "$1" true'
    command = ["unshare", "-Urm", "sh", "-c", on_a_small_disk, ROOT / "deploy/compose" / script]
    ran = subprocess.run([*command, tmp_path], capture_output=True, text=True)
    assert ran.returncode == 1
    assert f"disk that holds {tmp_path}" in ran.stdout + ran.stderr


def test_the_proxy_goes_to_those_that_call_out_and_the_authority_to_all(tmp_path, services):
    new_secrets(env := tmp_path / ".env")
    env.write_text(f"{env.read_text()}SABAR_CA_FILE=./corp.pem\n")
    (tmp_path / "proxy.env").write_text("SABAR_PROXY_URL=http://proxy.test:3128\n")
    command = ensure_program("docker-compose"), "--file", ROOT / "docker-compose.yml"
    text = output_of(*command, "--project-directory", tmp_path, "config", "--format", "json")
    ours = {n: each for n, each in json.loads(text)["services"].items() if each["image"] == "sabar"}
    proxied = {name for name, each in ours.items() if "SABAR_PROXY_URL" in each["environment"]}
    assert proxied == {name for name, each in ours.items() if "outside" in each["networks"]}
    for each in ours.values():
        volume, temporary = each["volumes"]
        assert (temporary["type"], temporary["target"]) == ("volume", "/tmp")
        assert volume["source"] == str(tmp_path / "corp.pem")
        assert volume["target"] == each["environment"]["SABAR_CA_FILE"]
    assert not services["api"]["environment"]["SABAR_CA_FILE"]


def test_mongo_has_the_tunable_that_recent_kernels_need(services):
    assert services["mongo"]["environment"]["GLIBC_TUNABLES"] == "glibc.pthread.rseq=1"


def test_secrets_are_private_and_never_replaced(tmp_path):
    made = new_secrets(file := tmp_path / "env")
    assert len(set(made.values())) == len(made)
    assert file.stat().st_mode & 0o077 == 0
    again = subprocess.run([DEPLOY / "new-secrets.sh", file], capture_output=True, check=False)
    assert (again.returncode, made["MONGO_PASSWORD"] in file.read_text()) == (1, True)


async def test_a_run_is_one_connected_trace_of_six_services_in_jaeger(machine, user, model, shop):
    jaeger, trace, caller = Jaeger(machine), secrets.token_hex(16), secrets.token_hex(8)
    await asyncio.to_thread(jaeger.process.start)
    async with Collector(port=int(machine.places["jaeger:4318"].rpartition(":")[2])) as receiver:
        run = await refund(user, model, shop, headers={"traceparent": f"00-{trace}-{caller}-01"})

        def ours():
            spans = [span for span in receiver.spans() if span.trace_id == trace]
            known = {caller, *(span.id for span in spans)}
            whole = {"await_person refund", "execute_tool shout"} <= {each.name for each in spans}
            return whole and all(span.parent in known for span in spans) and spans

        sent = await until(ours)
    jaeger.receive(sent)
    await until(lambda: len(jaeger.spans(run["trace_id"])) == len(sent))
    spans = {span["spanID"]: span for span in jaeger.spans(run["trace_id"])}
    assert {span["service"] for span in spans.values()} == {f"sabar-{name}" for name in SIX}
    names = {caller: "the caller"} | {id_: span["operationName"] for id_, span in spans.items()}
    assert {
        (names[each["references"][0]["spanID"]], names[id_]) for id_, each in spans.items()
    } == {
        ("the caller", "start refunds"),
        ("start refunds", "invoke_workflow refunds"),
        *(
            ("invoke_workflow refunds", name)
            for name in ("advance", "screen hide", "invoke_agent helper", "execute_tool shout")
        ),
        *(
            ("invoke_agent helper", name)
            for name in ("screen helper", "chat gpt-5.4-mini", "approval refund")
        ),
        ("invoke_agent helper", "execute_tool refund"),
        ("approval refund", "await_person refund"),
    }
    assert not any(b"Refund the order" in each.body for each in receiver.received)


async def test_a_message_with_a_pressed_approval_is_one_trace(
    machine, author, model, shop, telegram
):
    model.script, port = refund_then_report, machine.places["jaeger:4318"].rpartition(":")[2]
    async with TelegramService.running(telegram) as service, Collector(port=int(port)) as receiver:
        await publish(author, service, refunds(), "start")
        await link(author, service, FIRST)
        await service.say(FIRST, "Refund me")
        await service.press(FIRST, (await card(service, FIRST)).buttons["Approve"])
        await message_with(service, FIRST, "shipped")
        [run] = await ended_runs(author, 1)

        def is_whole():
            spans = [span for span in receiver.spans() if span.trace_id == run["trace_id"]]
            names, known = [span.name for span in spans], {span.id for span in spans}
            roots = [span.name for span in spans if span.parent not in known]
            # The trigger's two calls complete the message and send the answer.
            has_all = names.count("execute_tool start") == 2
            has_all &= {"notify", "execute_tool refund", "remove_buttons"} <= set(names)
            return has_all and roots == ["start flow"]

        await until(is_whole)
    assert shop.paths == ["/refunds/30"]


async def test_the_service_that_polls_may_queue_a_turn_and_answer_a_question(
    machine, author, telegram
):
    async with TelegramService.running(telegram, path=None) as service:
        await publish(author, service, asking(), "start")
        await service.say(FIRST, "A shirt")
        await service.say(FIRST, "Another")
        await until(lambda: len(service.called("sendMessage")) == 2)
        await service.say(FIRST, "Small")
        await message_with(service, FIRST, "You chose Small")
        ok(await author.api.delete("/workflows/flow"))
    assert "ermissions" not in machine.processes["tool-network"].log.read_text()


async def test_the_door_leads_to_forms_the_widget_and_consent(author):
    form = {"type": "form_trigger", "path": "ask", "title": "Ask", "fields": [{"name": "town"}]}
    await publish_embedded(
        author, chat() | {"form": form | {"next": "helper"}}, "https://a.example"
    )
    get = author.anonymous.get
    assert "town" in (await get(f"/hooks/{author.org}/ask")).text
    assert (
        "javascript" in (await get(f"/embed/{author.org}/flow/widget.js")).headers["content-type"]
    )
    assert "link has expired" in (await get(CONSENT_LINK_PATH, params={"token": "x"})).text


async def test_the_door_streams_reaches_each_service_and_hides_metrics(machine, author, model):
    rest = asyncio.Event()
    model.script = lambda _: [Say("Hello"), Wait(rest), Say(" there")]
    await author.publish(chat() | served({"lookup": order_help()["lookup"]}))
    body = {"model": "flow", "stream": True, "messages": [{"role": "user", "content": "Hi"}]}
    async with author.api.stream("POST", f"{machine.url}/v1/chat/completions", json=body) as reply:
        async for line in reply.aiter_lines():
            if "Hello" in line:
                rest.set()
    assert rest.is_set()
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    accept = {"accept": "application/json, text/event-stream"}
    url = f"{machine.url}/mcp/{author.org}/desk"
    assert "lookup" in (await author.api.post(url, json=listing, headers=accept)).text
    assert "items" in ok(await author.api.get("/connections/openai/models"))
    assert "no request" in (await author.anonymous.get("/decide/acme/none?token=x")).text
    assert "/assets/" in (await author.anonymous.get("/")).text
    assert (await author.anonymous.get("/metrics")).status_code == 404


async def test_the_orchestrator_s_nats_user_may_ask_for_a_stopped_answer(machine, author, model):
    model.script = lambda _: [Say("Hello"), Wait(Gate())]
    await author.publish(chat())
    screen = TextFollower(author, (await author.start("Hi", conversation="c"))["id"]).connect()
    await screen.shows("Hello")
    [stopped] = ok(await author.api.post("/workflows/flow/conversations/c/stop"))["items"]
    await screen.connection
    assert stopped["partial_reply"] == "Hello"


async def test_the_health_check_and_the_first_administrator_s_link_work(
    machine, services, tmp_path
):
    api, own = machine.processes["api"], {"127.0.0.1:8080": machine.places["api:8080"]}
    _, _, *check = services["api"]["healthcheck"]["test"]
    output_of(ROOT / ".venv/bin/python", *(machine.here(word, own) for word in check))
    assert f"{machine.url}/setup#" in (await Terminal(tmp_path, **api.env)("users", "setup")).out


async def test_the_sandbox_s_nats_user_reaches_nothing_of_the_others(machine, services):
    refusals, env = asyncio.Queue(), services["tool-sandbox"]["environment"]
    client = await nats.connect(
        f"nats://{machine.places['nats:4222']}",
        user=env["SABAR_NATS_USER"],
        password=env["SABAR_NATS_PASSWORD"],
        error_cb=refusals.put,
    )
    models = Queue.MODELS
    for subject in (models.subject, f"$JS.API.CONSUMER.MSG.NEXT.{models.stream}.workers"):
        await client.publish(subject)
        assert subject.lower() in str(await refusals.get()).lower()
    for subject in (models.subject, subjects.all_about("*"), "_INBOX.model-gateway.>"):
        await client.subscribe(subject)
        assert subject.lower() in str(await refusals.get()).lower()
    await client.close()


async def test_the_service_that_polls_may_announce_the_runs_that_it_queues(machine, services):
    refusals, env = asyncio.Queue(), services["tool-network"]["environment"]
    client = await nats.connect(
        f"nats://{machine.places['nats:4222']}",
        user=env["SABAR_NATS_USER"],
        password=env["SABAR_NATS_PASSWORD"],
        error_cb=refusals.put,
    )
    for subject in (subjects.BACKLOG, Queue.MODELS.subject):
        await client.publish(subject)
    assert Queue.MODELS.subject in str(await refusals.get())
    await client.close()


def test_every_subject_has_a_sender_and_a_receiver():
    granted = (DEPLOY / "nats-users.conf").read_text()
    named = [each for name, each in vars(subjects).items() if name.isupper()]
    assert [each for each in named if granted.count(f'"{each}"') < 2] == []
    assert [each for each in Queue if f"NEXT.{each.stream}.workers" not in granted] == []
