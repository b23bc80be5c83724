"""CPU and memory of a process and all its descendants."""

from collections import Counter

import psutil

_PARTS = {"mongod": "mongodb", "nats-server": "nats"}


class Usage:
    def __init__(self, pid):
        root = psutil.Process(pid)
        self._processes = [(_PARTS.get(p.name(), "sabar"), p) for p in (root, *root.children(True))]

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
