"""What code cannot reach, tried only on files and servers that the test made."""

import asyncio
import json
import os
import secrets
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from sabar.cli.local.programs import ensure_program
from sabar.contracts.failures import SabarError
from sabar.contracts.sandbox import Program
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.sandbox.runner import Runner
from tests.support.waiting import until

FORK_WITHOUT_PAUSE = """
import os, resource, time
resource.setrlimit(resource.RLIMIT_NPROC, (4, 4))
try:
    for made in range(10):
        if not os.fork():
            time.sleep(50)
except BlockingIOError:
    print(made)
"""


@pytest.fixture(scope="module")
def runner():
    return Runner(Settings(bwrap=str(ensure_program("bwrap"))))


async def run(runner, code, kind="shell"):
    return (await runner.run(Program(kind=kind, code=code), {}, 50)).ran


async def test_a_server_on_the_machines_loopback_hears_nothing(runner, shop):
    ran = await run(runner, f"import urllib.request as u; u.urlopen('{shop.url}/a')", "script")
    assert "Connection refused" in ran.printed
    assert shop.received == []
    interfaces = await run(runner, "import socket; socket.if_nameindex()", "script")
    assert "eth" not in interfaces.printed


async def test_files_are_absent_even_beside_sabars_python(runner, tmp_path):
    name = f"canary-{secrets.token_hex(4)}"
    canaries = [tmp_path / name, Path(sys.prefix, name), Path(pytest.__file__).parents[1] / name]
    try:
        for canary in canaries:
            canary.write_text("secret")
        ran = await run(runner, f"cat {' '.join(map(str, canaries))} /opt/packages/{name}")
    finally:
        for canary in canaries:
            canary.unlink()
    assert ran.printed.count("No such file") == 4


@pytest.mark.parametrize("module", ["sabar", "pymongo", "pip"])
async def test_only_the_chosen_packages_are_there(runner, module):
    assert (
        f"No module named '{module}'" in (await run(runner, f"python -c 'import {module}'")).printed
    )


async def test_no_variable_or_descriptor_is_inherited(runner, monkeypatch, tmp_path):
    monkeypatch.setenv("SABAR_ADMIN_KEY", "a-canary-of-at-least-24-letters")
    with (tmp_path / "canary").open("w") as held:
        os.set_inheritable(held.fileno(), True)
        ran = await run(runner, "env; ls -l /proc/self/fd/")
    assert "PATH=" in ran.printed
    assert "pipe:" in ran.printed
    assert "canary" not in ran.printed
    assert "memfd" not in ran.printed


async def test_only_three_folders_can_be_written(runner):
    code = 'for p in $(cut -d" " -f2 /proc/mounts); do touch $p/new 2>/dev/null && echo $p; done'
    assert (await run(runner, code)).printed.split() == ["/workspace", "/tmp", "/dev/shm"]


async def test_the_kernel_counts_processes_even_under_root(runner):
    assert int((await run(runner, FORK_WITHOUT_PAUSE, "script")).printed) < 4


async def test_code_has_no_privilege_and_no_uncounted_memory(runner):
    ran = await run(runner, "grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/self/status")
    assert ran.printed.split()[1::2] == ["0" * 16, "1", "2"]
    ran = await run(runner, "import os; os.memfd_create('a')", "script")
    assert "Function not implemented" in ran.printed


async def test_a_link_or_an_unreadable_name_is_not_kept(runner):
    code = "echo 1 > plain; chmod 0 plain; ln -s plain link; mkfifo pipe; touch $'\\xff'"
    result = await runner.run(Program(kind="shell", code=code), {}, 50)
    assert {path: item.content for path, item in result.changed.items()} == {"plain": b"1\n"}
    assert result.ran.notes[0].endswith("'link', 'pipe', '\\udcff'")


def sleepers(seconds):
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            found += [process] if process.cmdline() == ["sleep", seconds] else []
    return found


async def test_a_cancelled_call_leaves_no_process(runner):
    call = asyncio.create_task(run(runner, "setsid sleep 41 & sleep 41"))
    await until(lambda: len(sleepers("41")) == 2)
    started = sleepers("41")
    call.cancel()
    await until(lambda: not any(process.is_running() for process in started))


async def test_a_process_in_the_background_does_not_hold_the_call(runner):
    assert (await run(runner, "sleep 100 & echo done")).printed == "done\n"


@pytest.mark.parametrize(
    ("script", "reason"),
    [(None, "install bubblewrap"), ("echo 'bwrap: No permissions' >&2; exit 1", "No permissions")],
)
async def test_without_isolation_nothing_runs(tmp_path, script, reason):
    bwrap, trace = tmp_path / "bwrap", tmp_path / "ran"
    if script:
        bwrap.write_text(f"#!/bin/sh\n{script}\n")
        bwrap.chmod(0o755)
    with pytest.raises(SabarError, match=reason) as refusal:
        await run(Runner(Settings(bwrap=str(bwrap))), f"touch {json.dumps(str(trace))}")
    assert refusal.value.failure.code == "sandbox_unavailable"
    assert not trace.exists()
