"""Where a cluster's processes run: all on loopback, or each as if on a machine of its own.

Such a machine is a network namespace, routed through the trial's own, with a tmpfs for a disk.
Nothing of the real machine's network or mounts changes.
"""

import asyncio
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

from sabar.cli.local.ports import LOOPBACK
from sabar.cli.local.programs import ensure_program

_INSIDE = "CHAOS_NAMESPACES"
_UNSHARE = ("unshare", "--user", "--map-root-user", "--net", "--mount")
_PACKAGES = {"unshare": "util-linux", "nsenter": "util-linux", "mount": "mount", "ip": "iproute2"}
_ROUTER = "10.77.0.1"
_DISK_SIZE = "4g"
"""A tmpfs takes only the memory that its files need."""
# A machine sends what is for 127.0.0.1 to the router, where the trial's own servers listen.
_ROUTE_LOOPBACK = "echo 1 > /proc/sys/net/ipv4/conf/all/route_localnet"


class Loopback:
    """Needs no namespace, and so has no partition and no full disk."""

    def host(self, name):
        return LOOPBACK

    def network(self, name):
        return ""

    def disk(self, path):
        return path

    def close(self):
        pass


def enter_namespaces():
    """Start this program again in namespaces of its own, unless it is there already."""
    if os.getenv(_INSIDE):
        return
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    for program, package in _PACKAGES.items():
        if not shutil.which(program):
            raise SystemExit(f"Partitions and full disks need `{program}`: install {package}")
    pair, rule = "ip link add name one type veth peer name two", "add table ip chaos"
    for needed, command in {
        "user namespaces (user.max_user_namespaces, or AppArmor's restriction of them)": ["true"],
        "the kernel's veth module": pair.split(),
        "the kernel's nf_tables module": [*_nft(), rule],
    }.items():
        tried = subprocess.run([*_UNSHARE, *command], capture_output=True, text=True)
        if tried.returncode:
            raise SystemExit(
                f"Partitions and full disks need {needed}: {tried.stderr.strip()}\n"
                "To do without them, pass --loopback"
            )
    os.execvpe(_UNSHARE[0], [*_UNSHARE, *sys.orig_argv], os.environ | {_INSIDE: "1"})


def _nft():
    program = ensure_program("nft")
    libraries = ":".join(map(str, program.parents[1].glob("lib/*-linux-*")))
    return ["env", f"LD_LIBRARY_PATH={libraries}", program]


def _run(*command, **options):
    subprocess.run(command, check=True, text=True, **options)


class Namespaces:
    def __init__(self, folder):
        assert os.getenv(_INSIDE), "call enter_namespaces first"
        self._folder = folder / "networks"
        self._folder.mkdir()
        self._hosts = {}
        self._mounts = ExitStack()
        forward = "echo 1 > /proc/sys/net/ipv4/ip_forward"
        _run("sh", "-ec", f"ip link set lo up; {forward}; {_ROUTE_LOOPBACK}")

    def host(self, name):
        if name not in self._hosts:
            number = len(self._hosts) + 2
            self._hosts[name] = f"10.77.0.{number}"
            self._connect(self.network(name), self._hosts[name], f"to{number}")
        return self._hosts[name]

    def network(self, name):
        """The file of a machine's network namespace."""
        return str(self._folder / name)

    def disk(self, path):
        _run("mount", "-t", "tmpfs", "-o", f"size={_DISK_SIZE},mode=700", "disk", path)
        self._mounts.callback(_run, "umount", "--lazy", path)
        return path

    def close(self):
        self._mounts.close()

    def _connect(self, network, host, link):
        Path(network).touch()
        _run("unshare", f"--net={network}", "true")
        self._mounts.callback(_run, "umount", "--lazy", network)
        outside = f"""link add name {link} type veth peer name eth0 netns {network}
            address add {_ROUTER} peer {host} dev {link}
            link set {link} up\n"""
        inside = f"""link set lo up
            address del 127.0.0.1/8 dev lo
            address add {host} peer {_ROUTER} dev eth0
            link set eth0 up
            route add default via {_ROUTER}\n"""
        _run("ip", "-batch", "-", input=outside)
        _run(
            "nsenter", f"--net={network}", "sh", "-ec", f"{_ROUTE_LOOPBACK}; ip -b -", input=inside
        )

    @asynccontextmanager
    async def dropping(self, *ways):
        """Silently drop the packets from some processes to others, for each such pair."""

        def among(processes):
            return "{ " + ", ".join(self.host(each.name) for each in processes) + " }"

        rules = (f"ip saddr {among(a)} ip daddr {among(b)} drop;" for a, b in ways)
        chain = f"chain cut {{ type filter hook forward priority 0; {' '.join(rules)} }}"
        await asyncio.to_thread(_run, *_nft(), f"table ip chaos {{ {chain}; }}")
        try:
            yield
        finally:
            await asyncio.to_thread(_run, *_nft(), "delete table ip chaos")

    @asynccontextmanager
    async def full(self, disks):
        """Keep disks full, taking whatever room their servers free."""

        def resize(disk, size):
            # Otherwise it would repeat the owner's id, which means nothing in this namespace.
            _run("mount", "--options-mode=ignore", "-o", f"remount,size={size}", disk)

        async def fill():
            while True:
                for disk in disks:
                    _fill(disk / "ballast")
                await asyncio.sleep(0.05)

        for disk in disks:
            await asyncio.to_thread(resize, disk, shutil.disk_usage(disk).used + 32 * 2**20)
        filling = asyncio.create_task(fill())
        try:
            yield
        finally:
            filling.cancel()
            for disk in disks:
                (disk / "ballast").unlink()
                await asyncio.to_thread(resize, disk, _DISK_SIZE)


def _fill(file):
    with suppress(OSError), file.open("ab", buffering=0) as ballast:
        while True:
            ballast.write(bytes(2**16))
