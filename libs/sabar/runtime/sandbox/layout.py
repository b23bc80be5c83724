"""What the sandbox sees of this machine: system programs, Python, and the chosen packages.

Python may live in a home folder, beside keys, so its parts are bound one by one.
"""

import sys
import sysconfig
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from sabar.contracts.failures import SabarError
from sabar.runtime.sandbox.inside import WORKSPACE

PACKAGES = "/opt/packages"
PYTHON = Path(sys.executable).resolve()
ENVIRONMENT = {
    "PATH": "/opt/bin:/usr/bin:/bin",
    "HOME": "/tmp",
    "LANG": "C.UTF-8",
    "PYTHONPATH": PACKAGES,
    "PYTHONUTF8": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "MPLBACKEND": "module://sabar_sandbox.charts",
    "MPL_IGNORE_SYSTEM_FONTS": "1",
    # A thread for each core would use up the limits on a large machine.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
}

_SYSTEM = (
    *(f"{top}/{name}" for top in ("/usr", "") for name in ("bin", "lib", "lib64")),
    *("/usr/libexec", "/usr/share/zoneinfo", "/etc/alternatives", "/etc/ld.so.cache"),
)


def packages(names: str) -> dict[str, Path]:
    """The top-level files and folders of these distributions, and of those that they need."""
    found = {"sabar_sandbox": Path(__file__).with_name("inside")}
    wanted, seen = names.replace(",", " ").split(), set()
    while wanted:
        if (name := canonicalize_name(wanted.pop())) in seen:
            continue
        seen.add(name)
        try:
            distribution = metadata.distribution(name)
        except metadata.PackageNotFoundError:
            message = (
                f"The sandbox's package '{name}' is not installed beside Sabar. The server's "
                "administrator can install it, or take it off the list (SABAR_SANDBOX_PACKAGES)"
            )
            raise SabarError("sandbox_unavailable", message) from None
        tops = {file.parts[0] for file in distribution.files or ()} - {"..", "__pycache__", "bin"}
        found |= {top: Path(str(distribution.locate_file(top))) for top in tops - {"share"}}
        for needed in map(Requirement, distribution.requires or ()):
            if needed.marker is None or needed.marker.evaluate({"extra": ""}):
                wanted.append(needed.name)
    return found


def mounts(installed: dict[str, Path], disk: int) -> list[str]:
    """As bubblewrap's arguments. All is read-only but three folders, which live in memory."""
    words = ["--proc", "/proc", "--dev", "/dev"]
    for folder in (WORKSPACE, "/tmp", "/dev/shm"):
        words += ["--perms", "0777", "--size", str(disk), "--tmpfs", folder]
    for path in map(Path, _SYSTEM):
        if path.is_symlink():
            words += ["--symlink", str(path.readlink()), str(path)]
        elif path.exists():
            words += _bind(path, path)
    library = Path(sysconfig.get_path("stdlib"))
    for path in _python(library):
        if not any(path.is_relative_to(system) for system in _SYSTEM):
            words += _bind(path, path)
    if (others := library / "site-packages").is_dir():
        words += ["--tmpfs", str(others), "--remount-ro", str(others)]
    for name, path in sorted(installed.items()):
        words += _bind(path, Path(PACKAGES, name))
    words += ["--dir", "/opt/bin"]
    for name in ("python", "python3"):
        words += ["--symlink", str(PYTHON), f"/opt/bin/{name}"]
    return [*words, "--remount-ro", "/dev", "--remount-ro", "/"]


def _python(library: Path) -> Iterator[Path]:
    yield PYTHON
    if Path(sys.base_prefix, "conda-meta").is_dir():
        yield library.parent  # Conda's Python brings its own zlib, OpenSSL and the rest.
    else:
        yield library
        yield from library.parent.glob("libpython*.so*")


def _bind(source: Path, target: Path) -> list[str]:
    # `--dir` makes folders that all may enter. Those that a bind makes are for their owner alone.
    return ["--dir", str(target.parent), "--ro-bind", str(source), str(target)]
