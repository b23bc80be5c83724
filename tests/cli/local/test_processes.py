import os
import signal
import subprocess
import sys

import pytest

from sabar.cli.local.data_folder import DataFolder
from sabar.cli.local.processes import Process, Supervisor
from sabar.contracts.failures import SabarError
from tests.cli.local.waiting import eventually, running

SUPERVISE_A_FAMILY = """
import sys, time
from sabar.cli.local.data_folder import DataFolder
from sabar.cli.local.processes import Process, Supervisor

folder = DataFolder(sys.argv[1])
with folder.lock(), Supervisor(folder) as supervisor:
    supervisor.start(Process("family", ["sh", "-c", "sleep 300 & echo $$ $!; wait"]))
    print("started", file=sys.stderr, flush=True)
    time.sleep(300)
"""


def trapping(folder, name, on_sigterm, **options):
    script = f"cd \"$0\"; trap '{on_sigterm}' TERM; touch {name}.up; while :; do sleep 0.05; done"
    return Process(
        name, ["sh", "-c", script, folder], ready=(folder / f"{name}.up").exists, **options
    )


def test_a_failed_start_shows_the_log_of_that_start(tmp_path):
    log = tmp_path / "log"
    log.write_text("an old complaint\n")
    process = Process(
        "db", ["sh", "-c", "echo $WHY; exit 3"], env={"WHY": "no disk"}, log=log, ready=bool
    )
    with pytest.raises(SabarError, match=r"db exited with status 3 .*:\nno disk$"):
        process.start()


def test_a_process_that_never_gets_ready_is_killed():
    process = Process("slow", ["sleep", "300"], ready=lambda: False)
    with pytest.raises(SabarError, match="slow was not ready"):
        process.start(timeout=0.1)
    assert not running(process.pid)


def test_a_missing_program_is_an_expected_failure(tmp_path):
    with pytest.raises(SabarError, match="Cannot start ghost"):
        Process("ghost", [tmp_path / "ghost"]).start()


def test_a_child_gets_passed_descriptors_and_a_session_of_its_own():
    reader, writer = os.pipe()
    script = f"import os; os.write({writer}, b'%d' % os.getsid(0))"
    process = Process("child", [sys.executable, "-c", script], pass_fds=[writer])
    process.launch()
    os.close(writer)
    with os.fdopen(reader) as pipe:
        assert int(pipe.read()) == process.pid
    process.stop()


def test_a_process_that_ignores_sigterm_is_killed(tmp_path):
    process = trapping(tmp_path, "deaf", "", grace=0.1)
    process.start()
    process.stop()
    assert process.ending == "was killed by signal 9"


def test_a_dead_process_is_restarted_with_growing_delays(tmp_path, capsys):
    process = Process("worker", ["sleep", "300"])
    with Supervisor(DataFolder(tmp_path)) as supervisor:
        supervisor.start(process)
        for _ in range(2):
            killed = process.pid
            os.kill(killed, signal.SIGKILL)
            eventually(lambda killed=killed: process.pid != killed)
        assert process.alive
    assert not process.alive
    assert capsys.readouterr().err.splitlines() == [
        "worker was killed by signal 9; restarting it in 0.25 s",
        "worker was killed by signal 9; restarting it in 0.5 s",
    ]


def test_groups_stop_last_first_and_their_members_together(tmp_path):
    def worker(name, other):
        wait_for_other = f"touch {name}.told; until [ -e {other}.told ]; do sleep 0.05; done"
        return trapping(tmp_path, name, f"{wait_for_other}; echo worker >> order; exit")

    with Supervisor(DataFolder(tmp_path)) as supervisor:
        supervisor.start(trapping(tmp_path, "db", "echo db >> order; exit"))
        supervisor.start(worker("a", "b"), worker("b", "a"))
    assert (tmp_path / "order").read_text().split() == ["worker", "worker", "db"]


def test_a_failed_start_stops_the_rest_of_its_group(tmp_path):
    healthy, broken = Process("a", ["sleep", "300"]), Process("b", ["false"], ready=lambda: False)
    with pytest.raises(SabarError), Supervisor(DataFolder(tmp_path)) as supervisor:
        supervisor.start(healthy, broken)
    assert not running(healthy.pid)


def test_a_killed_supervisor_leaves_no_descendant_and_no_lock(tmp_path):
    command = [sys.executable, "-c", SUPERVISE_A_FAMILY, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as supervisor:
        child, grandchild = map(int, supervisor.stdout.readline().split())
        supervisor.stderr.readline()
        supervisor.kill()
    eventually(lambda: not running(child) and not running(grandchild))
    folder = DataFolder(tmp_path)
    assert folder.pid_file("family").exists()
    with folder.lock():
        assert not folder.pid_file("family").exists()
