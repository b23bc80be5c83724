"""Each limit, as the model meets it. The same worker then serves the next call."""

import pytest

from sabar.contracts.limits import MB
from tests.sandbox.agents import analyst, python, shell, turn, upload
from tests.support.deployment import Deployment
from tests.support.flows import one_step

LIMITS = {
    "SABAR_MAX_SANDBOX_MEMORY_BYTES": 128 * MB,
    "SABAR_MAX_SANDBOX_PROCESSES": 12,
    "SABAR_MAX_SANDBOX_DISK_BYTES": 4 * MB,
    "SABAR_MAX_SANDBOX_FILES": 30,
    "SABAR_MAX_SANDBOX_OUTPUT_BYTES": 50_000,
    "SABAR_MAX_FILE_BYTES": 3 * MB,
    "SABAR_MAX_VALUE_BYTES": MB,
}
SIX_OF_40_MB = """
import os, time
for _ in range(6):
    if not os.fork():
        held = b"x" * (40 << 20)
        break
time.sleep(50)
"""
THREADS = """
import threading, time
threading.stack_size(1 << 16)
for _ in range(30):
    threading.Thread(target=time.sleep, args=[50]).start()
"""


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    limits = {name: str(value) for name, value in LIMITS.items()}
    with Deployment(tmp_path_factory.mktemp("tight"), **limits) as tight:
        tight.all_in_one().start()
        yield tight


@pytest.mark.parametrize(
    ("call", "limit"),
    [
        pytest.param(python("x = bytearray(200 << 20)"), "SANDBOX_MEMORY_BYTES", id="one process"),
        pytest.param(python(SIX_OF_40_MB), "SANDBOX_MEMORY_BYTES", id="several processes"),
        pytest.param(
            shell("for i in $(seq 40); do sleep 50 & done; wait"), "SANDBOX_PROCESSES", id="forks"
        ),
        pytest.param(python(THREADS), "SANDBOX_PROCESSES", id="threads"),
        pytest.param(shell("head -c 8M /dev/zero > big"), "SANDBOX_DISK_BYTES", id="workspace"),
        pytest.param(shell("head -c 8M /dev/zero > /tmp/big"), "SANDBOX_DISK_BYTES", id="tmp"),
        pytest.param(shell("truncate -s 1G sparse"), "SANDBOX_DISK_BYTES", id="sparse file"),
        pytest.param(shell("head -c 3500K /dev/zero > big"), "FILE_BYTES", id="one file"),
        pytest.param(shell("touch $(seq 40)"), "SANDBOX_FILES", id="files"),
        pytest.param(shell("cd /tmp; touch $(seq 700)"), "SANDBOX_FILES", id="scratch files"),
        pytest.param(shell("yes"), "SANDBOX_OUTPUT_BYTES", id="output"),
    ],
)
async def test_a_limit_is_named_and_the_files_are_as_before(author, model, call, limit):
    await author.publish(analyst())
    _, told = await turn(author, model, shell("echo 1 > kept"), call, shell("ls; cat kept"))
    assert told[1].startswith("Error (")
    assert f"(SABAR_MAX_{limit})" in told[1]
    assert told[2] == "kept\n1"


async def test_code_past_its_timeout_is_stopped_with_what_it_printed(author, model):
    await author.publish(analyst(timeout=2))
    _, told = await turn(author, model, python("print('begun')\nwhile True: pass"), shell("echo 2"))
    assert told[0].startswith("Error (timeout): The code ran past its `timeout` of 2 s")
    assert told[0].endswith("begun")
    assert told[1] == "2"


async def test_forks_that_share_their_memory_count_it_once(author, model):
    code = SIX_OF_40_MB.replace("for _", 'shared = b"x" * (40 << 20)\nfor _').replace("held =", "#")
    await author.publish(analyst())
    _, told = await turn(author, model, python(code.replace("50", "0.5")))
    assert told == ["[Done. Nothing was printed]"]


async def test_an_attachment_that_does_not_fit_is_named(author, model):
    await author.publish(analyst())
    files = [await upload(author, name, bytes(3 * MB)) for name in ("a.bin", "b.bin")]
    _, told = await turn(author, model, shell("ls; rm a.bin"), shell("ls"), attachments=files)
    assert told[0].endswith("(SABAR_MAX_SANDBOX_DISK_BYTES): b.bin]\na.bin")
    assert told[1] == "b.bin"


async def test_a_value_over_the_limit_fails_its_step(author):
    await author.publish(one_step(type="code", code="def main(n): return 'x' * n"))
    assert "SABAR_MAX_VALUE_BYTES" in (await author.run(2 * MB))["error"]["message"]
    assert (await author.run(2))["last_output"] == "xx"
