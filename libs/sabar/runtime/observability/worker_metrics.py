"""Gather the metrics of all the workers of `sabar up`, which share one port."""

import asyncio
from collections.abc import Iterable, Sequence

import aiohttp
from prometheus_client import Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector

_PATIENCE = aiohttp.ClientTimeout(total=6)


async def of_all_workers(urls: Sequence[str]) -> bytes:
    async with aiohttp.ClientSession(timeout=_PATIENCE, raise_for_status=True) as session:
        pages = await asyncio.gather(*(_page(session, url) for url in urls))
    return await asyncio.to_thread(generate_latest, _Merged(pages))


async def _page(session: aiohttp.ClientSession, url: str) -> str | None:
    try:
        async with session.get(f"{url}/metrics", params={"own": "true"}) as response:
            return await response.text()
    except (aiohttp.ClientError, TimeoutError):
        return None


class _Merged(Collector):
    """Counts get a `worker` label. In a sum, one worker's restart would look like a reset."""

    def __init__(self, pages: Sequence[str | None]) -> None:
        self._pages = pages

    def collect(self) -> Iterable[Metric]:
        up = GaugeMetricFamily("sabar_worker_up", "1 if the worker answered", labels=["worker"])
        families: dict[str, Metric] = {}
        for place, page in enumerate(self._pages, 1):
            up.add_metric([str(place)], page is not None)
            for family in text_string_to_metric_families(page or ""):
                samples, family.samples = family.samples, []
                if family.type != "gauge" or not family.name.startswith("sabar_"):
                    worker = {"worker": str(place)}
                    samples = [each._replace(labels=each.labels | worker) for each in samples]
                families.setdefault(family.name, family).samples += samples
        for family in families.values():
            if family.type == "gauge":
                # Sabar's are the installation's, and are 0 in a worker that does not measure them.
                rising = sorted(family.samples, key=lambda each: each.value)
                family.samples = [*{frozenset(s.labels.items()): s for s in rising}.values()]
        return [up, *families.values()]
