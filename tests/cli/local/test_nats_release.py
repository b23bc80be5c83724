"""A loopback server stands for the makers' releases. Its archive holds a real nats-server."""

import asyncio
import hashlib
import io
import platform
import tarfile

import nats
import pytest
from aiohttp import web

from sabar.cli.local import nats_release, programs
from sabar.cli.local.cache import cache_folder
from sabar.cli.local.data_folder import DataFolder
from sabar.cli.local.programs import ensure_program
from sabar.cli.local.servers import NatsServer
from sabar.contracts.failures import SabarError
from tests.cli.local.test_servers import started
from tests.support.tools import ToolServer

NAME = f"nats-server-{nats_release.VERSION}-linux-amd64"
ARCHIVE = f"{NAME}.tar.gz"


def archive_of(members):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz", compresslevel=1) as archive:
        for name, body in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(body)
            archive.addfile(info, io.BytesIO(body))
    return content.getvalue()


def release_of(archive, name=ARCHIVE):
    files = {f"{name}.sbom.spdx.json": b"{}", name: archive}
    sums = "".join(f"{hashlib.sha256(body).hexdigest()}  {n}\n" for n, body in files.items())
    return files | {"SHA256SUMS": sums.encode()}


@pytest.fixture(scope="module")
def real_server():
    return ensure_program("nats-server").read_bytes()


@pytest.fixture
async def files(real_server, tmp_path, monkeypatch):
    """The release's files by name, for a machine with no apt and no nats-server."""
    files = release_of(archive_of({f"{NAME}/nats-server": b"#!/bin/sh\n"}))

    def answer(received):
        folder, _, name = received.path.rpartition("/")
        if name not in files:
            return web.Response(status=404, text="Not Found")
        if folder == f"/download/{nats_release.VERSION}":
            return web.Response(status=302, headers={"Location": f"/assets/{name}"})
        return web.Response(body=files[name], status=200 if folder == "/assets" else 404)

    def in_cache(name):
        program = cache_folder() / "programs" / name / "bin" / name
        return program if program.exists() else None

    monkeypatch.setenv("SABAR_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(programs, "find_program", in_cache)
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    async with ToolServer(answer) as server:
        monkeypatch.setattr(nats_release, "RELEASES", f"{server.url}/download")
        yield files


async def fetch():
    return await asyncio.to_thread(ensure_program, "nats-server")


async def test_without_apt_the_release_is_fetched_once_and_serves(files, real_server, tmp_path):
    members = {f"{NAME}/LICENSE": b"Apache", f"{NAME}/nats-server": real_server}
    files |= release_of(archive_of(members))
    assert (await fetch()).read_bytes() == real_server
    files.clear()
    with started(NatsServer(DataFolder(tmp_path / "data"))) as server:
        async with await nats.connect(server.url) as client:
            assert (await client.jetstream().account_info()).streams == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda files: files.update({ARCHIVE: files[ARCHIVE][:-9]}), "does not match its checksum"),
        (lambda files: files.pop("SHA256SUMS"), "HTTP 404"),
        (lambda files: files.pop(ARCHIVE), "HTTP 404"),
        (lambda files: files.update(SHA256SUMS=b"<p>Sign in to the Wi-Fi"), "does not list"),
        (lambda files: files.update(release_of(archive_of({"README.md": b""}))), "has no nats"),
        (lambda files: files.update(release_of(b"no archive")), "could not be opened"),
    ],
    ids=["cut", "no sums", "no archive", "portal", "no program", "not tar"],
)
async def test_a_bad_download_installs_nothing_and_the_next_try_works(files, change, cause):
    good = dict(files)
    change(files)
    with pytest.raises(SabarError, match=rf"SABAR_NATS_URL.*\n  apt: .*\n  NATS's .*{cause}"):
        await fetch()
    assert not (cache_folder() / "programs").exists()
    files |= good
    assert (await fetch()).read_bytes() == b"#!/bin/sh\n"


async def test_an_endless_download_is_stopped(files, monkeypatch):
    monkeypatch.setattr(nats_release, "_MAX_BYTES", 1000)
    files[ARCHIVE] = bytes(2000)
    with pytest.raises(SabarError, match="far larger"):
        await fetch()


@pytest.mark.parametrize(
    ("machine", "suffix"), [("aarch64", "linux-arm64"), ("armv7l", "linux-arm7")]
)
async def test_the_archive_is_this_machines(files, monkeypatch, machine, suffix):
    monkeypatch.setattr(platform, "machine", lambda: machine)
    name = f"nats-server-{nats_release.VERSION}-{suffix}"
    files |= release_of(archive_of({f"{name}/nats-server": b"other"}), f"{name}.tar.gz")
    assert (await fetch()).read_bytes() == b"other"
