"""Find the programs that Sabar runs, and fetch those that are missing."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from textwrap import indent, shorten

from sabar.cli.local import apt, conda_forge, nats_release
from sabar.cli.local.cache import cache_folder, fetch_lock
from sabar.contracts.failures import SabarError


@dataclass(frozen=True)
class _Program:
    sources: tuple[Callable[[Path, Path], Path], ...]
    by_hand: str
    pinned: bool = False
    """Only the cached copy will do: the one on PATH is too often of another version."""


_PROGRAMS = {
    "nats-server": _Program(
        (partial(apt.unpack, "nats-server"), nats_release.unpack),
        "install nats-server 2.9 or later on PATH (`apt install nats-server` or "
        "`brew install nats-server`), or set SABAR_NATS_URL to a NATS with JetStream",
    ),
    "mongod": _Program(
        (partial(conda_forge.install, "mongodb=8.0"),),
        "install MongoDB 8.0 with mongod on PATH, or set SABAR_MONGO_URL to a running MongoDB",
    ),
    "bwrap": _Program(
        # conda-forge first: some distributions still have a version without `--size`.
        (partial(conda_forge.install, "bubblewrap>=0.8"), partial(apt.unpack, "bubblewrap")),
        "install bubblewrap 0.8 or later with bwrap on PATH, or set SABAR_BWRAP",
    ),
    "ollama": _Program(
        (partial(conda_forge.install, "ollama[build=cpu*]"),),
        "install Ollama with ollama on PATH",
    ),
    "tinyproxy": _Program(
        (partial(apt.unpack, "tinyproxy-bin"),),
        "install tinyproxy on PATH, which only the tests need",
    ),
    "mariadbd": _Program(
        (partial(apt.unpack, "mariadb-server-core", libraries=("libaio", "libnuma", "liburing")),),
        "unpack MariaDB, which only the tests need, as programs/mariadbd in Sabar's cache folder",
        pinned=True,
    ),
    "dovecot": _Program(
        (
            partial(
                apt.unpack,
                "dovecot-core",
                libraries=("liblua", "libsodium", "libtirpc", "libunwind", "libwrap"),
                extras=("dovecot-imapd",),
            ),
        ),
        "unpack Dovecot 2.3, which only the tests need, as programs/dovecot in Sabar's cache",
        pinned=True,
    ),
    "nft": _Program(
        (
            partial(
                apt.unpack,
                "nftables",
                libraries=("libnftables", "libedit"),
                extras=("libnftnl11", "libmnl0", "libjansson4", "libxtables12"),
            ),
        ),
        "install nftables with nft on PATH, which only `make chaos` needs",
    ),
    "node": _Program(
        (partial(conda_forge.install, "nodejs=24"),),
        "unpack Node.js 24 as programs/node in Sabar's cache folder",
        pinned=True,
    ),
    "sshd": _Program(
        (partial(conda_forge.install, "openssh>=10"),),
        "unpack OpenSSH 10, which only the tests need, as programs/sshd in Sabar's cache folder",
        pinned=True,
    ),
    **{
        name: _Program(
            (partial(conda_forge.install, package),),
            f"unpack {package}, which only the tests need, as programs/{name} in Sabar's cache",
            pinned=True,
        )
        for name, package in {
            "docker-compose": "docker-compose>=2.24",
            "etcd": "etcd",
            "gitea": "gitea",
            "helm": "kubernetes-helm",
            "jaeger-all-in-one": "jaeger=1",
            "kube-apiserver": "kubernetes-server>=1.33",
            "mysqld": "mysql-server",
            "nginx": "nginx>=1.28",
            "postgres": "postgresql",
            "prometheus": "prometheus",
        }.items()
    },
}


def find_program(name: str) -> Path | None:
    """Look on PATH, then in the cache. Never downloads."""
    home = _home(name)
    # Debian puts nats-server in /usr/sbin, which is not on an ordinary user's PATH.
    system = [*os.get_exec_path(), "/usr/sbin"]
    if name in _PROGRAMS and _PROGRAMS[name].pinned:
        system = []
    folders = [*system, str(home / "bin"), str(home / "sbin")]
    found = shutil.which(name, path=os.pathsep.join(folders))
    return Path(found).absolute() if found else None


def ensure_program(name: str) -> Path:
    """Find `nats-server`, `mongod` or `ollama`, or fetch it into the cache."""
    if found := find_program(name):
        return found
    with fetch_lock(name) as scratch:
        # Another process may have fetched it while this one waited its turn.
        return find_program(name) or _fetch(name, scratch)


def _fetch(name: str, scratch: Path) -> Path:
    program, home = _PROGRAMS[name], _home(name)
    reasons = []
    for source in program.sources:
        try:
            fetched = source(scratch, home)
        except SabarError as error:
            reasons.append(shorten(str(error), 600))
            continue
        home.parent.mkdir(exist_ok=True)
        shutil.rmtree(home, ignore_errors=True)
        # One rename, so that an interrupted fetch leaves nothing that looks installed.
        fetched.rename(home)
        if found := find_program(name):
            return found
        reasons.append(f"nothing in {home} can be run; set SABAR_CACHE_DIR to another folder")
    raise SabarError(
        "program_missing",
        f"Could not fetch {name}. Check the network and try again, or {program.by_hand}.\n"
        + indent("\n".join(reasons), "  "),
    )


def _home(name: str) -> Path:
    return cache_folder() / "programs" / name
