"""The private NATS and MongoDB of `sabar up`, closed to the machine's other users."""

import asyncio
import hashlib
import os
import re
import secrets
import shutil
import socket
import stat
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import nats.errors
from nats.aio.client import Client

from sabar.cli.local.data_folder import DataFolder
from sabar.cli.local.ports import LOOPBACK, stable_port
from sabar.cli.local.processes import Process
from sabar.cli.local.programs import ensure_program
from sabar.contracts.failures import SabarError

# Left to itself, NATS sets its quota from the room that it finds at its start, and keeps that.
_NATS_CONFIG = """\
listen: "{host}:{port}"
jetstream {{ max_file_store: 1T }}
authorization {{ user: sabar, password: "{password}" }}
"""

# A socket's path holds about 100 bytes, and mongod and its clients split addresses at punctuation.
_USABLE_SOCKET_PATH = re.compile(r"[\w./-]{1,100}", re.ASCII)


_PROBE_SECONDS = 5.0
_MOST_MISSED_PROBES = 3


class _Server(Process):
    """A server whose data is in `_home`. A full disk ends MongoDB, and can freeze NATS."""

    _home: Path
    _least_room_mb = 4

    @property
    def ending(self) -> str:
        return super().ending + (", with its disk full" if self._is_disk_full() else "")

    def _prepare(self) -> None:
        if self._is_disk_full():
            raise SabarError(
                "start_failed",
                f"Cannot start {self.name}: the disk that holds {self._home} is full, "
                f"and it needs {self._least_room_mb} MB",
            )

    def _is_disk_full(self) -> bool:
        with suppress(OSError):
            return shutil.disk_usage(self._home).free < self._least_room_mb * 10**6
        return False


class NatsServer(_Server):
    def __init__(self, folder: DataFolder) -> None:
        program = ensure_program("nats-server")
        self._home = home = folder.subfolder("nats")
        self._probe_at, self._missed = 0.0, 0
        password = folder.secret("nats/password", lambda: secrets.token_hex(24))
        self._port = stable_port(folder, "nats")
        settings = _NATS_CONFIG.format(host=LOOPBACK, port=self._port, password=password)
        config = folder.write("nats/nats.conf", settings)
        self.url = f"nats://sabar:{password}@{LOOPBACK}:{self._port}"
        self.store = home / "jetstream"
        super().__init__(
            "nats",
            [program, "--config", config, "--jetstream", "--store_dir", home],
            # One thread serves far more than a machine's workers send, with a quarter less CPU.
            env={"GOMAXPROCS": os.getenv("GOMAXPROCS", "1")},
            log=folder.log_file("nats"),
            ready=self._is_ready,
        )

    def hang(self) -> str | None:
        """NATS 2.9 deadlocks on a write that a full disk cuts short, yet accepts clients."""
        if time.monotonic() < self._probe_at:
            return None
        self._missed = 0 if asyncio.run(self._lists_streams()) else self._missed + 1
        self._probe_at = time.monotonic() + _PROBE_SECONDS
        if self._missed < _MOST_MISSED_PROBES:
            return None
        cause = "with its disk full" if self._is_disk_full() else "as it can after a full disk"
        return f"runs, but JetStream has stopped answering, {cause}"

    async def _lists_streams(self) -> bool:
        async def ignore(_: Exception) -> None:
            pass

        client = Client()
        try:
            async with asyncio.timeout(_PROBE_SECONDS):
                await client.connect(self.url, error_cb=ignore, allow_reconnect=False)
                await client.jetstream().streams_info()
        except (OSError, nats.errors.Error):
            return False
        finally:
            with suppress(OSError, nats.errors.Error):
                await client.close()
        return True

    def _prepare(self) -> None:
        super()._prepare()
        self._probe_at, self._missed = time.monotonic() + _PROBE_SECONDS, 0

    def _is_ready(self) -> bool:
        with suppress(OSError), socket.create_connection((LOOPBACK, self._port), 1) as client:
            return client.recv(4096).startswith(b"INFO")
        return False


class MongoServer(_Server):
    """The private MongoDB.

    Has no password and no TCP port: only the owner can enter the folder of its socket.
    """

    # Started with no room to reserve its journal, it can confirm a write and then lose it.
    _least_room_mb = 300

    def __init__(self, folder: DataFolder) -> None:
        program = ensure_program("mongod")
        self._home = folder.subfolder("mongo")
        self.socket = _socket_path(self._home)
        self.url = f"mongodb://{quote(str(self.socket), safe='')}"
        command: list[str | Path] = [
            program,
            *("--dbpath", self._home),
            *("--bind_ip", self.socket),
            "--nounixsocket",  # Its default second socket, in /tmp.
            *("--wiredTigerCacheSizeGB", "0.25"),
            *("--setParameter", "diagnosticDataCollectionEnabled=false"),
            "--quiet",
        ]
        super().__init__(
            "mongo",
            command,
            env={"GLIBC_TUNABLES": _glibc_tunables()},
            log=folder.log_file("mongo"),
            ready=self._is_ready,
            grace=30.0,
        )

    def wait_stopped(self) -> None:
        super().wait_stopped()
        if self.socket.parent != self._home:
            with suppress(OSError):
                self.socket.parent.rmdir()

    def _prepare(self) -> None:
        super()._prepare()
        place = self.socket.parent
        place.mkdir(0o700, exist_ok=True)
        # Anyone can take a name in /tmp first.
        found = place.lstat()
        if found.st_uid != os.geteuid() or found.st_mode & 0o077 or not stat.S_ISDIR(found.st_mode):
            raise SabarError(
                "start_failed",
                f"MongoDB's socket belongs in {place}, which is not a private folder of yours. "
                "Remove it, or give --data a shorter path.",
            )

    def _is_ready(self) -> bool:
        with socket.socket(socket.AF_UNIX) as client:
            client.settimeout(1)
            return client.connect_ex(str(self.socket)) == 0


def _glibc_tunables() -> str:
    """The user's, with glibc's restartable sequences on.

    MongoDB advises turning them off for speed, but it then crashes or refuses to start from
    Linux 6.19 on (SERVER-121912).
    """
    theirs = os.environ.get("GLIBC_TUNABLES", "").split(":")
    kept = [each for each in theirs if each and not each.startswith("glibc.pthread.rseq=")]
    return ":".join([*kept, "glibc.pthread.rseq=1"])


def _socket_path(home: Path) -> Path:
    beside_data = home / "mongo.sock"
    if _USABLE_SOCKET_PATH.fullmatch(str(beside_data)):
        return beside_data
    # Not TMPDIR, which may be as long, and may differ at the next start.
    digest = hashlib.sha256(bytes(home)).hexdigest()[:16]
    return Path(f"/tmp/sabar-{os.geteuid()}-{digest}/mongo.sock")
