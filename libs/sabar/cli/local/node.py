"""Run npm scripts with the cached Node.js, and the packages that the lock file pins."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

from sabar.cli.local.cache import fetch_lock
from sabar.cli.local.programs import ensure_program
from sabar.cli.local.progress import waiting_status
from sabar.contracts.failures import SabarError


def node_environment() -> dict[str, str]:
    """Return this process's environment, with the cached Node.js first on PATH."""
    path = os.pathsep.join([str(ensure_program("node").parent), *os.get_exec_path()])
    return {**os.environ, "PATH": path}


def ensure_packages(folder: Path) -> Path:
    """Return its `node_modules`, installed again only when the pins have changed."""
    modules, environment = folder / "node_modules", node_environment()
    pins = b"".join((folder / name).read_bytes() for name in ("package.json", "package-lock.json"))
    # Written last, so that an interrupted install is done again.
    stamp = modules / f".pinned-{hashlib.sha256(pins).hexdigest()[:16]}"
    with fetch_lock("npm"):
        if not stamp.exists():
            with waiting_status(f"Installing the npm packages of {folder}"):
                command = ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"]
                done = subprocess.run(
                    command, cwd=folder, env=environment, capture_output=True, text=True
                )
            if done.returncode:
                raise SabarError("fetch_failed", f"npm ci failed in {folder}:\n{done.stderr}")
            stamp.touch()
    return modules


def run_script(folder: Path, script: str) -> int:
    ensure_packages(folder)
    command = ["npm", "run", "--silent", script]
    return subprocess.run(command, cwd=folder, env=node_environment(), check=False).returncode


if __name__ == "__main__":  # For the Makefile.
    sys.exit(run_script(Path(sys.argv[1]), sys.argv[2]))
