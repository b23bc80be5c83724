import asyncio
import shlex
import signal
import socket

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from sabar.cli.local.data_folder import DataFolder
from sabar.cli.local.ports import stable_port
from sabar.cli.local.processes import Process
from tests.cli.terminal import Terminal, finished
from tests.support.deployment import SABAR, is_ready
from tests.support.flows import one_step
from tests.support.up import SabarUp
from tests.support.user import User
from tests.support.waiting import until

NOTE = one_step(type="set_state", values={"n": "{input}"})


def children(up, word):
    return [each for each in psutil.Process(up.pid).children() if word in " ".join(each.cmdline())]


async def test_up_keeps_its_data_across_a_stop_and_a_kill(tmp_path):
    with SabarUp(tmp_path) as up:
        assert (up.data / "admin.key").stat().st_mode & 0o777 == 0o600
        key = up.admin_key
        async with User(up.url, key, org="default") as user:
            await user.publish(NOTE)
            await user.run("first")
        second = await Terminal(tmp_path)("up", "--port", 0, status=1)
        assert f"already running on {up.data} (pid {up.pid})" in second.err

        started = children(up, "")
        up.stop()
        assert up.ending == "exited with status 0"
        assert not any(each.is_running() for each in started)
        up.start()
        up.kill()
        up.start()

        assert up.admin_key == key
        # With neither SABAR_URL nor a key, commands find both in the data folder.
        assert (await Terminal(tmp_path)("run", "flow", "--input", "x", "--json")).json["state"]
        async with User(up.url, key, org="default") as user:
            assert [run["status"] for run in await user.runs()] == ["succeeded"] * 2


@pytest.fixture(scope="module")
def settings_file(tmp_path_factory):
    """That of a running `sabar up --workers 0`."""
    folder = tmp_path_factory.mktemp("servers")
    log = folder / "up.log"
    command = [SABAR, "up", "--data", folder / "data", "--workers", "0"]
    up = Process("sabar up", command, log=log, ready=lambda: "services.env" in log.read_text())
    try:
        up.start()
        yield folder / "data" / "services.env"
    finally:
        up.stop()


def read_settings(file):
    return dict(word.split("=", 1) for word in shlex.split(file.read_text()))


async def test_serve_runs_on_the_settings_that_up_leaves(settings_file, tmp_path):
    assert settings_file.stat().st_mode & 0o777 == 0o600
    port = stable_port(DataFolder(tmp_path), "api")
    sabar = Terminal(tmp_path, **read_settings(settings_file))
    process = await sabar.start("serve", "api", "--port", port)
    try:
        await until(lambda: is_ready(f"http://127.0.0.1:{port}"))
    finally:
        process.terminate()
        await finished(process)
    unknown = await sabar("serve", "gateway", "--port", 0, status=1)
    assert "no service 'gateway'" in unknown.err
    assert "model-gateway" in unknown.err


async def test_up_runs_two_workers_on_servers_that_it_is_given(settings_file, tmp_path):
    with SabarUp(tmp_path, "--workers", "2", env=read_settings(settings_file)) as up:
        assert len(children(up, "sabar.cli.hosting.worker")) == 2
        assert children(up, "mongod") + children(up, "nats-server") == []
        async with User(up.url, up.admin_key) as user:
            await user.publish(NOTE)
            runs = await asyncio.gather(*(user.run(n) for n in range(1, 9)))
            assert [run["state"]["n"] for run in runs] == list(range(1, 9))

            async def samples(name):
                page = (await user.anonymous.get("/metrics")).text
                found = (s for each in text_string_to_metric_families(page) for s in each.samples)
                return [each for each in found if each.name == name]

            async def ended():
                counts = await samples("sabar_runs_ended_total")
                return sum(each.value for each in counts if each.labels["workflow"] == "flow") == 8

            # Only the orchestrator counts them, and it is not on the public port.
            await until(ended)
            assert [each.value for each in await samples("sabar_worker_up")] == [1, 1]
            assert [each.labels for each in await samples("sabar_parked_messages")] == [{}]


async def test_up_stops_quietly_when_interrupted_while_starting(offline, tmp_path, closed_port):
    address = f"127.0.0.1:{closed_port}"
    never = {"SABAR_NATS_URL": f"nats://{address}", "SABAR_MONGO_URL": f"mongodb://{address}"}
    process = await offline.start("up", "--port", 0, **never)
    await until((tmp_path / "data" / "pids" / "worker-1.pid").exists)
    process.send_signal(signal.SIGINT)
    assert "ready" not in (await finished(process)).out


async def test_up_refuses_a_port_in_use(offline):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = await offline("up", "--port", taken.getsockname()[1], status=1)
    assert "Address already in use. Choose another --port" in result.err


async def test_serve_names_the_settings_that_it_lacks(offline):
    result = await offline("serve", "api", "--port", 0, status=1)
    assert "Set SABAR_NATS_URL and SABAR_MONGO_URL" in result.err
