"""Unpack a package of this machine's distribution, without root and without installing it."""

import shutil
import subprocess
from pathlib import Path

from sabar.cli.local.progress import show_status, waiting_status
from sabar.contracts.failures import SabarError

# The hooks tidy and refresh the system's own caches, which a private update must leave alone.
_PRIVATE_STATE = """\
Dir::State::Lists "{scratch}/lists";
Dir::Cache "{scratch}/cache";
Acquire::Languages "none";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
"""


def unpack(package: str, scratch: Path, home: Path) -> Path:
    """Return a folder in `scratch` with the package's `bin` or `sbin`, to be renamed to `home`."""
    if not (shutil.which("apt-get") and shutil.which("dpkg")):
        raise SabarError("fetch_failed", "apt: not on this machine")
    show_status(f"Downloading {package} with apt to {home}")
    # The system's lists may be empty or stale, and only root can update them.
    if _run(scratch, "apt-get", "download", package).returncode:
        _download_with_private_lists(package, scratch)
    archive = next(scratch.glob("*.deb"))
    _check(_run(scratch, "dpkg", "-x", archive.name, "root"))
    return scratch / "root" / "usr"


def _download_with_private_lists(package: str, scratch: Path) -> None:
    for folder in ("lists", "cache/archives"):
        (scratch / folder / "partial").mkdir(parents=True)
    (scratch / "apt.conf").write_text(_PRIVATE_STATE.format(scratch=scratch))
    with waiting_status("Reading apt's package lists"):
        # Unchecked: one broken source fails the update, though another may offer the package.
        _run(scratch, "apt-get", "-c", "apt.conf", "update")
    _check(_run(scratch, "apt-get", "-c", "apt.conf", "download", package))


def _run(folder: Path, *command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )


def _check(finished: subprocess.CompletedProcess[str]) -> None:
    if finished.returncode:
        raise SabarError("fetch_failed", f"apt: {finished.stderr.strip()}")
