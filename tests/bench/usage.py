"""CPU and memory of a process and all its descendants."""

from collections import Counter
from urllib.parse import quote

import psutil

_PARTS = {"mongod": "mongodb", "nats-server": "nats"}


class Usage:
    def __init__(self, pid):
        root = psutil.Process(pid)
        self._processes = [(_PARTS.get(p.name(), "sabar"), p) for p in (root, *root.children(True))]

    def workers(self):
        return [p for _, p in self._processes if "sabar.cli.hosting.worker" in p.cmdline()]

    def mongo_url(self):
        server = next(process for part, process in self._processes if part == "mongodb")
        socket = next(each.laddr for each in server.net_connections("unix") if each.laddr)
        return f"mongodb://{quote(socket, safe='')}"

    def cpu_seconds(self):
        return self._sum(lambda process: sum(process.cpu_times()[:2]))

    def megabytes(self):
        """Resident memory, so a page that two processes share counts twice."""
        return self._sum(lambda process: process.memory_info().rss / 1e6)

    def _sum(self, read):
        totals = Counter()
        for part, process in self._processes:
            totals[part] += read(process)
        return totals
