"""The per-user folder for fetched programs and models, shared by every data folder."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sabar.cli.local.progress import waiting_status
from sabar.contracts.failures import SabarError


def cache_folder() -> Path:
    if chosen := os.environ.get("SABAR_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "sabar"


@contextmanager
def fetch_lock(name: str) -> Iterator[Path]:
    """Be the only process that fetches `name`, and yield an empty folder to work in."""
    scratch = cache_folder() / "fetching" / name
    try:
        scratch.parent.mkdir(parents=True, exist_ok=True)
        lock = scratch.with_name(f"{name}.lock").open("a")
    except OSError as error:
        raise SabarError(
            "cache_unusable",
            f"Cannot write to {cache_folder()}: {error.strerror}. "
            "Set SABAR_CACHE_DIR to a folder that you can write to.",
        ) from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            with waiting_status(f"Waiting for another process that is fetching {name}"):
                fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(exist_ok=True)
        try:
            # A new name each time: the child of a killed fetch may still write to the last one.
            yield Path(tempfile.mkdtemp(dir=scratch))
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
