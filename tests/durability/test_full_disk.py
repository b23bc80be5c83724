"""NATS's store, and a service's log, on a disk that has no room."""

import subprocess
import sys
from pathlib import Path

from pymongo.errors import BulkWriteError, WriteError

from sabar.runtime.hosting.outages import is_outage
from tests.support.deployment import Deployment
from tests.support.user import User
from tests.support.waiting import until

ECHO = {
    "hook": {"type": "webhook", "path": "in", "auth": "none", "timeout": 0.1, "next": "echo"}
    | {"respond": "result"},
    "echo": {"type": "transform", "value": "{input.text}"},
}
_DISK_BYTES = 2**20


def give_a_small_disk(server):
    """Its store becomes a tmpfs, in a mount namespace of its own."""
    server.store.mkdir()
    script = f'mount -t tmpfs -o size={_DISK_BYTES} store "$0" && exec "$@"'
    server.command = ["unshare", "-Urm", "sh", "-c", script, server.store, *server.command]


def fill_disk(server):
    ballast = Path(f"/proc/{server.pid}/root{server.store}/ballast")
    with ballast.open("wb", buffering=0) as file:
        assert file.write(bytes(_DISK_BYTES)) < _DISK_BYTES
    return ballast


async def test_a_full_disk_is_named_while_runs_are_still_accepted_and_none_is_lost(tmp_path):
    deployment = Deployment(tmp_path, SABAR_LEASE_SECONDS="1")
    give_a_small_disk(deployment.nats)
    with deployment:
        # It never sends to a queue here, so it can only know what the orchestrator reports.
        api, everything = deployment.service("api"), deployment.all_in_one()
        api.launch()
        everything.start()
        api.wait_ready()
        async with User(api.url, deployment.admin_key, hooks_url=everything.url) as user:
            await user.publish(ECHO)
            ballast = fill_disk(deployment.nats)

            accepted = await user.hook(json={"text": "kept"})
            assert accepted.status_code == 202

            async def lack(url):
                return (await user.anonymous.get(f"{url}/readyz")).json().get("detail")

            assert "no room for the 'starts' queue" in await lack(everything.url)
            assert "its disk or its quota is full" in await until(lambda: lack(api.url))
            assert (await user.anonymous.get("/readyz?serving=true")).status_code == 200
            metrics = (await user.anonymous.get(f"{everything.url}/metrics")).text
            assert 'reason="no_room"} 1.0' in metrics

            ballast.unlink()
            assert (await user.ended(accepted.json()["run_id"]))["last_output"] == "kept"


def test_mongodb_s_refusal_of_a_new_collection_on_a_full_disk_is_waited_out():
    said = {"index": 0, "code": 8, "errmsg": "28: No space left on device"}
    assert is_outage(WriteError(said["errmsg"], 8, said))
    assert is_outage(BulkWriteError({"writeErrors": [said], "writeConcernErrors": []}))
    assert not is_outage(WriteError("other", 8, said | {"errmsg": "other"}))


def test_a_log_that_cannot_be_written_fails_nothing():
    program = (
        "import os, structlog; from sabar.runtime.hosting.settings import Settings;"
        "from sabar.runtime.observability.logs import configure_logs; configure_logs(Settings());"
        "structlog.get_logger().error('lost'); os._exit(0)"
    )
    with Path("/dev/full").open("w") as full:
        assert subprocess.run([sys.executable, "-c", program], stderr=full).returncode == 0
