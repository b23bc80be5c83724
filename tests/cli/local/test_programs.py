"""The fetches use a scripted apt-get and the real dpkg, so they need no network."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from sabar.cli.local import conda_forge, programs
from sabar.cli.local.cache import cache_folder
from sabar.cli.local.programs import ensure_program, find_program
from sabar.contracts.failures import SabarError
from tests.cli.local.waiting import eventually

# Like a fresh machine's: it knows no package until an update into a private folder.
APT_GET = """#!/bin/sh
case "$*" in
  "-c "*" update") touch lists/Packages ;;
  *download*)
    [ -e lists/Packages ] || { echo "E: Unable to locate package" >&2; exit 100; }
    echo download >> "$MIRROR/downloads"
    while [ -e "$MIRROR/stalled" ]; do sleep 0.05; done
    cp "$MIRROR/package.deb" . ;;
esac
"""
CONTROL = "Package: toy\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: toy\n"
FETCH = """
from functools import partial
from sabar.cli.local import apt, programs
programs._PROGRAMS["toy"] = programs._Program((partial(apt.unpack, "toy"),), "")
print(programs.ensure_program("toy"))
"""


def executable(path, text="#!/bin/sh\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SABAR_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A folder with the package `toy`, whose downloads stall until `stalled` is removed."""
    if not shutil.which("dpkg"):
        pytest.skip("needs dpkg")
    executable(tmp_path / "toy/usr/sbin/toy")
    executable(tmp_path / "toy/DEBIAN/control", CONTROL).parent.chmod(0o755)
    subprocess.run(["dpkg", "-b", "toy", "package.deb"], cwd=tmp_path, check=True)
    executable(tmp_path / "bin/apt-get", APT_GET)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("MIRROR", str(tmp_path))
    (tmp_path / "stalled").touch()
    yield tmp_path
    (tmp_path / "stalled").unlink(missing_ok=True)


def start_fetch():
    return subprocess.Popen(
        [sys.executable, "-c", FETCH],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def test_the_cache_follows_its_own_setting_then_xdg_then_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    assert cache_folder() == tmp_path / "cache"
    monkeypatch.delenv("SABAR_CACHE_DIR")
    assert cache_folder() == tmp_path / "xdg/sabar"
    monkeypatch.delenv("XDG_CACHE_HOME")
    assert cache_folder() == tmp_path / ".cache/sabar"


def test_path_goes_before_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert find_program("mongod") is None
    cached = executable(cache_folder() / "programs/mongod/bin/mongod")
    assert ensure_program("mongod") == cached
    installed = executable(tmp_path / "bin/mongod")
    assert ensure_program("mongod") == installed


def test_two_fetches_at_once_download_once(mirror):
    with start_fetch() as first:
        eventually((mirror / "downloads").exists)
        with start_fetch() as second:
            notice = second.stderr.readline()
            (mirror / "stalled").unlink()
            found = {first.stdout.read().strip(), second.stdout.read().strip()}
    assert "Waiting for another process" in notice
    assert found == {str(find_program("toy"))}
    assert (mirror / "downloads").read_text() == "download\n"


def test_a_killed_fetch_installs_nothing_and_the_next_one_succeeds(mirror):
    with start_fetch() as killed:
        eventually((mirror / "downloads").exists)
        os.killpg(killed.pid, signal.SIGKILL)
    assert find_program("toy") is None
    (mirror / "stalled").unlink()
    with start_fetch() as again:
        assert again.stdout.read().strip() == str(find_program("toy"))
    assert not (cache_folder() / "fetching/toy").exists()


def test_a_program_that_no_source_offers_says_how_to_install_it(tmp_path, monkeypatch):
    def not_offered(function, spec, *folders):
        raise SabarError("fetch_failed", f"conda-forge: no {spec}")

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(programs, "find_program", lambda name: None)
    monkeypatch.setattr(conda_forge, "call_in_subprocess", not_offered)
    with pytest.raises(SabarError, match=r"SABAR_BWRAP.*\n  conda-forge: no bubble.*\n  apt: "):
        ensure_program("bwrap")


def test_an_unusable_cache_names_the_setting(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "cache").touch()
    with pytest.raises(SabarError, match="SABAR_CACHE_DIR"):
        ensure_program("mongod")


def test_supervising_imports_no_download_client():
    script = "import sys, sabar.cli.local.models, sabar.cli.local.servers; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"rattler", "huggingface_hub"} & set(modules)
