"""Download nats-server from its makers' releases, and check it against their checksums."""

import hashlib
import platform
import shutil
import tarfile
from pathlib import Path

import httpx

from sabar.cli.local.progress import show_status, transfer_progress
from sabar.contracts.failures import SabarError

RELEASES = "https://github.com/nats-io/nats-server/releases/download"
VERSION = "v2.12.15"

_PROGRAM = "nats-server"
_MAX_BYTES = 100_000_000
# The others have the same name for Go and for the kernel.
_ARCHITECTURES = {
    "x86_64": "amd64",
    "aarch64": "arm64",
    "armv6l": "arm6",
    "armv7l": "arm7",
    "i686": "386",
    "loongarch64": "loong64",
}


def unpack(scratch: Path, home: Path) -> Path:
    """Return a folder in `scratch` with `bin/nats-server`, to be renamed to `home`."""
    machine = platform.machine().lower()
    target = f"{platform.system().lower()}-{_ARCHITECTURES.get(machine, machine)}"
    name = f"{_PROGRAM}-{VERSION}-{target}"
    sums, archive = scratch / "SHA256SUMS", scratch / f"{name}.tar.gz"
    show_status(f"Downloading {name} from {RELEASES} to {home}")
    try:
        with httpx.Client(follow_redirects=True, timeout=30) as client:
            _download(client, sums)
            expected = _checksum(sums, archive.name)
            if _download(client, archive).encode() != expected:
                raise _failure(f"{archive.name} does not match its checksum, so it was not used")
        return _extract(archive, f"{name}/{_PROGRAM}", scratch / "release")
    # httpx raises the last two for a proxy variable that it cannot use.
    except (httpx.HTTPError, tarfile.TarError, OSError, ImportError, ValueError) as error:
        raise _failure(str(error) or type(error).__name__) from error


def _download(client: httpx.Client, file: Path) -> str:
    """Save the release's file of that name, and return its SHA-256."""
    digest, url = hashlib.sha256(), f"{RELEASES}/{VERSION}/{file.name}"
    with client.stream("GET", url) as response, file.open("wb") as saved:
        if not response.is_success:
            raise _failure(f"HTTP {response.status_code} for {url}")
        with transfer_progress(file.name, int(response.headers.get("content-length", 0))) as report:
            for chunk in response.iter_bytes():
                if saved.tell() + len(chunk) > _MAX_BYTES:
                    raise _failure(f"{file.name} is far larger than it should be")
                digest.update(chunk)
                saved.write(chunk)
                report(saved.tell())
    return digest.hexdigest()


def _checksum(sums: Path, name: str) -> bytes:
    for line in sums.read_bytes().splitlines():
        if line.split()[1:] == [name.encode()]:
            return line.split()[0]
    raise _failure(f"its SHA256SUMS does not list {name}")


def _extract(archive: Path, member: str, folder: Path) -> Path:
    """Copy out one file's content, so that no path in the archive decides where it goes."""
    with tarfile.open(archive) as files:
        found = next((each for each in files if each.name == member and each.isfile()), None)
        if not (found and (content := files.extractfile(found))):
            raise _failure(f"{archive.name} has no {member}")
        program = folder / "bin" / _PROGRAM
        program.parent.mkdir(parents=True)
        with program.open("wb") as copy:
            shutil.copyfileobj(content, copy)
    program.chmod(0o755)
    return folder


def _failure(reason: str) -> SabarError:
    return SabarError("fetch_failed", f"NATS's release: {reason}")
