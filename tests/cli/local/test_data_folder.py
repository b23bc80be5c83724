import os
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import psutil
import pytest

from sabar.cli.local.data_folder import DataFolder
from sabar.cli.local.pid_records import write_record
from sabar.contracts.failures import SabarError


@pytest.fixture
def sleeper():
    with subprocess.Popen(["sleep", "300"], start_new_session=True) as process:
        yield process
        process.kill()


def test_a_new_folder_and_its_secrets_are_private(tmp_path):
    folder = DataFolder(tmp_path / "a" / "data")
    assert folder.secret("admin.key", lambda: "first") == "first"
    assert DataFolder(folder.path).secret("admin.key", lambda: "second") == "first"
    assert stat.S_IMODE(folder.path.stat().st_mode) == 0o700
    assert stat.S_IMODE((folder.path / "admin.key").stat().st_mode) == 0o600


def test_racing_makers_agree_on_one_secret(tmp_path):
    folder, both_making = DataFolder(tmp_path), Barrier(2)

    def make():
        return str(both_making.wait())

    with ThreadPoolExecutor() as pool:
        first, second = pool.map(folder.secret, ["key", "key"], [make, make])
    assert first == second


def test_a_path_that_cannot_be_a_folder_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SabarError, match="--data"):
        DataFolder(tmp_path / "file")


def test_a_locked_folder_names_its_holder_and_leaves_its_processes_alone(tmp_path, sleeper):
    folder = DataFolder(tmp_path)
    with folder.lock():
        write_record(folder.pid_file("worker"), sleeper.pid)
        with pytest.raises(SabarError, match=f"pid {os.getpid()}"), DataFolder(tmp_path).lock():
            pass
        assert sleeper.poll() is None


def test_taking_the_lock_ends_a_leftover(tmp_path, sleeper):
    folder = DataFolder(tmp_path)
    write_record(folder.pid_file("worker"), sleeper.pid)
    with folder.lock():
        assert sleeper.poll() == -9
        assert not folder.pid_file("worker").exists()


def test_a_reused_pid_and_a_torn_record_end_nothing(tmp_path, sleeper):
    folder = DataFolder(tmp_path)
    earlier = psutil.Process(sleeper.pid).create_time() - 60
    folder.pid_file("reused").write_text(f"{sleeper.pid} {earlier}")
    folder.pid_file("torn").write_text(f"{sleeper.pid}")
    with folder.lock():
        assert sleeper.poll() is None
