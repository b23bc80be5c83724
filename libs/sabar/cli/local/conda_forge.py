"""Install a conda-forge package and what it needs, without conda."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import cast

from rich.filesize import decimal

from sabar.cli.local.progress import show_status, transfer_progress, waiting_status
from sabar.cli.local.subprocess_call import call_in_subprocess
from sabar.contracts.failures import SabarError


def install(spec: str, scratch: Path, home: Path) -> Path:
    """Return a folder in `scratch` whose programs work once it is renamed to `home`."""
    return Path(call_in_subprocess(_install_here, spec, str(scratch), str(home)))


def _install_here(spec: str, scratch: str, home: str) -> str:
    from rattler.exceptions import GatewayError, InstallerError, IoError, SolverError

    try:
        return str(asyncio.run(_solve_and_install(spec, Path(scratch), Path(home))))
    except (GatewayError, InstallerError, IoError, SolverError, OSError) as error:
        raise SabarError("fetch_failed", f"conda-forge: {str(error).strip()}") from error


async def _solve_and_install(spec: str, scratch: Path, home: Path) -> Path:
    import rattler

    with waiting_status(f"Looking for {spec} on conda-forge"):
        records = await rattler.solve(
            ["conda-forge"],
            [spec],
            gateway=rattler.Gateway(cache_dir=scratch / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
    size = sum(record.size or 0 for record in records)
    show_status(f"Downloading {home.name} ({decimal(size)}) to {home}")
    prefix = scratch / "prefix"
    with transfer_progress(home.name, size) as report:
        await rattler.install(
            records,
            prefix,
            alternative_target_prefix=home,
            cache_dir=scratch / "packages",
            execute_link_scripts=False,
            show_progress=False,
            reporter=cast(rattler.InstallerReporter, _Downloads(report)),
        )
    return prefix


class _Downloads:
    """Adds up the installer's parallel downloads. It skips the events that have no method here."""

    def __init__(self, report: Callable[[int], None]) -> None:
        self._report = report
        self._done: dict[int, int] = {}

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._done[download_idx] = progress
        self._report(sum(self._done.values()))
