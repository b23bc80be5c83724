"""The package in examples/nats, installed into a deployment and run against a real NATS."""

import ast
import asyncio
import json
import os
import signal
import sys

import pytest

from tests.support.deployment import Deployment, start
from tests.support.nats_example import PACKAGE, Broker, install, signed
from tests.support.user import User, ok, refusal
from tests.support.waiting import until

STREAM = {"type": "nats_stream", "connection": "broker", "stream": "ORDERS", "every": 1}
KEEP = {"keep": {"type": "set_state", "values": {"event": "{event}"}}}


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("broker")) as server:
        yield server


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    site = install(tmp_path_factory.mktemp("example"))
    with Deployment(tmp_path_factory.mktemp("plugged"), PYTHONPATH=str(site)) as plugged:
        executors = [plugged.service("tool-executor", pool="network") for _ in range(2)]
        start(*executors, *map(plugged.service, ("api", "trigger", "orchestrator")))
        yield plugged


@pytest.fixture
async def user(deployment):
    api, trigger = deployment.services[2:4]
    async with User(api.url, deployment.admin_key, trigger.url) as member:
        yield member


@pytest.fixture
async def orders(user, broker):
    await user.connect("broker", "nats", **broker.connection)
    async with broker.stream("ORDERS") as jetstream:
        yield jetstream
        await user.api.delete("/workflows/flow")
        await user.api.delete("/workflows/orders")


async def poll_status(user, holds, name="flow"):
    async def read():
        status = ok(await user.api.get(f"/workflows/{name}"))["polls"]["stream"]
        return holds(status) and status

    return await until(read)


async def events(user, count):
    async def enough():
        runs = await user.runs()
        return len(runs) >= count and runs

    return [(await user.ended(run["id"]))["state"]["event"] for run in await until(enough)][::-1]


def test_it_imports_nothing_of_sabar_but_the_sdk():
    imported = set()
    for file in PACKAGE.glob("sabar_nats/*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                imported |= {each.name for each in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module)
    own = {*sys.stdlib_module_names, "sabar_nats"}
    assert {name for name in imported if name.split(".")[0] not in own} == {"pydantic", "sabar.sdk"}


async def test_the_sample_workflow_confirms_polled_and_pushed_orders(user, orders):
    tested = ok(await user.api.post("/connections/broker/test?details=true"))
    assert tested["checked"] == ["The server accepted the password"]
    await orders.publish("orders.new", b'{"number": 0}')
    text = (PACKAGE / "orders.yaml").read_text().replace("5s", "1s")
    ok(await user.api.put("/workflows/orders", content=text))
    ok(await user.api.post("/workflows/orders/publish"))
    await poll_status(user, lambda status: status["since"], "orders")
    confirmations = await orders.subscribe("orders.confirmed")

    await orders.publish("orders.new", b'{"number": 1}')
    assert (await confirmations.next_msg(30)).data == b"Order 1 is confirmed"
    body = b'[{"id": "a", "subject": "orders.new", "data": {"number": 2}}]'
    first, again = [ok(await user.hook("orders", content=body, headers=signed(body))) for _ in "12"]
    assert (await confirmations.next_msg(30)).data == b"Order 2 is confirmed"
    assert (first, len(await user.runs())) == (again, 2)
    assert ok(await user.api.get("/workflows/orders/endpoints"))["items"] == [
        {
            "node": "relay",
            "path": f"/hooks/{user.org}/orders",
            "kind": "webhook",
            "auth": "signature",
            "connection": "broker",
        }
    ]


async def test_the_push_trigger_answers_only_a_signed_request(user, orders):
    relay = {"type": "nats_push", "connection": "broker", "path": "in", "next": "keep"}
    await user.publish({"relay": relay} | KEEP)
    url = f"{user.hooks_url}/hooks/{user.org}/in?challenge=c4"
    assert ok(await user.anonymous.get(url, headers=signed(b""))) == {"challenge": "c4"}
    assert refusal(await user.anonymous.get(url)) == (401, "bad_signature")
    body = b'[{"id": 1, "subject": "a"}]'
    for headers in (signed(body, "another secret"), signed(body, age=3600), signed(b"[]")):
        assert refusal(await user.hook(content=body, headers=headers)) == (401, "bad_signature")
    assert refusal(await user.hook(content=b"7", headers=signed(b"7"))) == (400, "malformed_body")
    assert await user.runs() == []


async def test_a_failing_poll_says_why_and_then_catches_up(user, orders, broker, deployment):
    await user.publish({"stream": STREAM | {"next": "keep"}} | KEEP)
    await poll_status(user, lambda status: status["since"])
    password = broker.connection["password"]
    ok(await user.api.patch("/connections/broker", json={"password": "not-the-password"}))
    failed = await poll_status(user, lambda status: status["error"])
    assert "Authorization Violation" in failed["error"]["message"]

    for content in (f"It is {password}".encode(), b"[NaN]", b"\x89PNG\xff"):
        await orders.publish("orders.new", content)
    ok(await user.api.patch("/connections/broker", json={"password": password}))
    text, image = await events(user, 2)
    assert (text["body"], text["subject"]) == ("It is [secret]", "orders.new")
    assert (await user.api.get(f"/files/{image['attachments'][0]['file']}")).content[
        :4
    ] == b"\x89PNG"
    status = await poll_status(user, lambda status: not status["error"])
    assert [item["id"].partition("@")[0] for item in status["skipped"]] == ["2"]
    assert password not in deployment.logs()


async def test_a_poll_loses_and_repeats_no_item_through_a_sigkill(user, orders, deployment):
    """Of two tool executors, the one that is storing a batch is killed."""
    first, second = deployment.services[:2]
    count, poll = 250, STREAM | {"next": "echo"}
    echo = {"type": "transform", "value": "{input}"}
    await user.publish({"stream": poll, "echo": echo})
    await poll_status(user, lambda status: status["since"])
    # Both are held while the stream fills, and then only the first may take the poll.
    for replica in (first, second):
        os.kill(replica.pid, signal.SIGSTOP)
    try:
        for number in range(1, count):
            await orders.publish("orders.new", json.dumps(number).encode())
        os.kill(first.pid, signal.SIGCONT)
        await until(lambda: user.runs(limit=1))
    finally:
        first.kill()
        stored = len(await user.runs())
        os.kill(second.pid, signal.SIGCONT)
        await asyncio.to_thread(start, first)
    await orders.publish("orders.new", json.dumps(count).encode())

    async def all_ended():
        return len(await user.runs(status="succeeded")) >= count

    await until(all_ended)
    ended = [await user.get(run["id"]) for run in await user.runs()]
    assert 0 < stored < count - 1
    assert sorted(int(run["last_output"]) for run in ended) == list(range(1, count + 1))
