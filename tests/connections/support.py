"""A vault server on loopback, and a way to install kinds without a package."""

import asyncio
from contextlib import suppress

from sabar.blocks import providers
from sabar.runtime.connections.kinds import installed_kinds

PASSWORD, PIN = "open-sesame", "pin-sesame-2024"
KINDS = {"vault": "vault:Vault", "bot": "vault:Bot", "acme": "vault:Acme"}


def write_package(folder, kinds, blocks=None):
    info = folder / "plugged-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: plugged\nVersion: 1\n")
    groups = {"sabar.connections": kinds, "sabar.blocks": blocks or {}}
    (info / "entry_points.txt").write_text(
        "".join(
            f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in points.items())
            for group, points in groups.items()
        )
    )


def forget_kinds():
    for cached in (installed_kinds, providers.kind_entry_points, providers._providers_with):
        cached.cache_clear()


class VaultServer:
    def __init__(self, tls=None):
        self.tls, self.lines, self.open, self.sessions, self.most_open = tls, [], set(), 0, 0

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=self.tls)
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"{'vaults' if self.tls else 'vault'}://127.0.0.1:{self.port}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.hang_up()

    def hang_up(self):
        for writer in self.open:
            writer.close()

    async def _serve(self, reader, writer):
        self.open.add(writer)
        self.sessions += 1
        self.most_open = max(self.most_open, len(self.open))
        login = None
        with suppress(OSError):
            while line := (await reader.readline()).decode().strip():
                self.lines.append(line)
                if line == "DROP":
                    break
                if login is None:
                    login = line.removeprefix("LOGIN ")
                    answer = "OK" if login.split()[0] == PASSWORD else f"I do not know {login}"
                else:
                    answer = {"WHOAMI": login}.get(line, line.lower())
                if line == "QUIT":
                    self.open.discard(writer)
                writer.write(f"{answer}\n".encode())
        self.open.discard(writer)
        writer.close()
