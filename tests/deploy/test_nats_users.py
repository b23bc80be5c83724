"""The rights that only a flood or a crash of NATS would use, on a real server."""

import asyncio
from contextlib import AsyncExitStack

from ruamel.yaml import YAML

from sabar.cli.local.programs import ensure_program
from sabar.contracts.subjects import Queue
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.messaging.received import return_to_queue
from sabar.runtime.storage.overflow import SetAside
from tests.deploy.containers import DEPLOY, Machine, answers, new_secrets
from tests.support.deployment import start

SERVICES = YAML(typ="safe").load(DEPLOY / "helm" / "sabar" / "files" / "services.yaml")


def start_nats(machine, passwords):
    machine.folder.write("users.conf", (DEPLOY / "nats-users.conf").read_text())
    config = machine.folder.write(
        "nats.conf",
        f'listen: "{machine.address("nats")}"\nhttp: "{machine.address("monitor")}"\n'
        f'jetstream {{ store_dir: "{machine.folder.path}" }}\ninclude "./users.conf"\n',
    )
    command = [ensure_program("nats-server"), "-c", config]
    healthy = f"http://{machine.address('monitor')}/healthz"
    start(machine.program("nats", command, lambda: answers(healthy), passwords))


async def test_workers_may_return_messages_to_their_queues_and_an_orchestrator_delete_them(
    tmp_path,
):
    async def connected(user):
        password = passwords[f"NATS_PASSWORD_{user.upper().replace('-', '_')}"]
        options = {"user": user, "password": password, "inbox_prefix": f"_INBOX.{user}"}
        bus = Bus(options | {"servers": f"nats://{machine.address('nats')}", "tls": None}, 1, None)
        bus.keeps_streams = user == "orchestrator"
        stack.push_async_callback(bus.close)
        await bus.connect()
        return bus

    async with AsyncExitStack() as stack, asyncio.timeout(60):
        machine, passwords = stack.enter_context(Machine(tmp_path)), new_secrets(tmp_path / "env")
        start_nats(machine, passwords)
        jetstream = (await connected("orchestrator")).client.jetstream()
        for user, facts in SERVICES.items():
            queues = map(Queue, facts.get("queues", ()))
            messages = [SetAside("1", each, "acme", "", "run", b"{}", {}, 1, 0) for each in queues]
            await return_to_queue(await connected(user), messages)
        assert all([await jetstream.delete_msg(queue.stream, 1) for queue in Queue])
        assert "ermissions" not in machine.logs()
