import importlib

import pytest

from sabar.cli.local.subprocess_call import call_in_subprocess
from sabar.contracts.failures import SabarError

CLIENT = """
import atexit, os, signal

def crash():
    os.kill(os.getpid(), signal.SIGKILL)

def crash_at_exit(answer):
    atexit.register(crash)
    return answer
"""


@pytest.fixture
def client(tmp_path, monkeypatch):
    (tmp_path / "crashing_client.py").write_text(CLIENT)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return importlib.import_module("crashing_client")


def test_a_finished_download_is_kept_though_its_client_would_crash_at_exit(client):
    assert call_in_subprocess(client.crash_at_exit, "done") == "done"


def test_a_crash_before_the_end_is_reported(client):
    with pytest.raises(SabarError, match="ended early with status -9"):
        call_in_subprocess(client.crash)
