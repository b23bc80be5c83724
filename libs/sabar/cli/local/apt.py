"""Unpack a package of this machine's distribution, without root and without installing it."""

import shutil
import subprocess
from collections.abc import Sequence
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


def unpack(
    package: str,
    scratch: Path,
    home: Path,
    libraries: Sequence[str] = (),
    extras: Sequence[str] = (),
) -> Path:
    """Return a folder in `scratch` with the package's `bin` or `sbin`, to be renamed to `home`.

    `libraries` are the starts of names. Those of its dependencies that match go in `lib`.
    `extras` are other packages to unpack with it.
    """
    if not (shutil.which("apt-get") and shutil.which("dpkg")):
        raise SabarError("fetch_failed", "apt: not on this machine")
    show_status(f"Downloading {package} with apt to {home}")
    _download([package], scratch)
    if libraries:
        # Their full names differ between releases, as libaio1 and libaio1t64 do.
        needed = _run(scratch, "dpkg", "-f", next(scratch.glob("*.deb")).name, "Depends").stdout
        names = (each.split()[0] for each in needed.split(","))
        _download([name for name in names if name.startswith(tuple(libraries))], scratch)
    if extras:
        _download(extras, scratch)
    for archive in scratch.glob("*.deb"):
        _check(_run(scratch, "dpkg", "-x", archive.name, "root"))
    return scratch / "root" / "usr"


def _download(packages: Sequence[str], scratch: Path) -> None:
    # The system's lists may be empty or stale, and only root can update them.
    if _run(scratch, "apt-get", "download", *packages).returncode:
        _download_with_private_lists(packages, scratch)


def _download_with_private_lists(packages: Sequence[str], scratch: Path) -> None:
    for folder in ("lists", "cache/archives"):
        (scratch / folder / "partial").mkdir(parents=True, exist_ok=True)
    (scratch / "apt.conf").write_text(_PRIVATE_STATE.format(scratch=scratch))
    with waiting_status("Reading apt's package lists"):
        # Unchecked: one broken source fails the update, though another may offer the package.
        _run(scratch, "apt-get", "-c", "apt.conf", "update")
    _check(_run(scratch, "apt-get", "-c", "apt.conf", "download", *packages))


def _run(folder: Path, *command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )


def _check(finished: subprocess.CompletedProcess[str]) -> None:
    if finished.returncode:
        raise SabarError("fetch_failed", f"apt: {finished.stderr.strip()}")
