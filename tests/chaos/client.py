"""One organisation's callers, as they reach a cluster through a load balancer."""

import asyncio
import json
import time
from itertools import cycle

import aiohttp

RETRY = {"times": 100, "delay": 0.5, "max_delay": 2}
MODEL = {"type": "chat_model", "connection": "openai", "model": "small-1"}
MODEL |= {"timeout": 10, "retry": RETRY}


class Scene:
    """What all the traffic of a trial shares."""

    def __init__(self, cluster, folder, http):
        self.cluster, self.folder, self.http = cluster, folder, http
        self.provider_fault = None
        self.out_of_rotation = set()
        """Processes that a load balancer would not send to."""

    def note(self, log, **fields):
        with (self.folder / f"{log}.jsonl").open("a") as file:
            print(json.dumps({"at": time.time(), **fields}), file=file)


class Client:
    def __init__(self, scene, user):
        self.user = user
        self.failed_requests = []
        self._scene = scene
        self._turns = {name: cycle(scene.cluster.replicas(name)) for name in ("api", "trigger")}

    async def request(self, service, method, path, **options):
        """Repeated on the other replica until it is taken."""
        headers = options.pop("headers", {"Authorization": f"Bearer {self.user.key}"})
        send = self._scene.http.request
        for process in self._turns[service]:
            if process in self._scene.out_of_rotation:
                continue
            try:
                async with send(method, process.url + path, headers=headers, **options) as response:
                    body = await response.json(content_type=None)
            except (aiohttp.ClientError, TimeoutError) as error:
                self.failed_requests.append(f"{method} {path}: {error!r}")
            else:
                if response.status != 503:
                    return response.status, body
                self.failed_requests.append(f"{method} {path}: 503")
            await asyncio.sleep(0.3)
        raise AssertionError

    async def api(self, path, **params):
        status, body = await self.request("api", "GET", f"/api/v1{path}", params=params)
        assert status == 200, body
        return body

    async def hook(self, path, body, headers):
        route = f"/hooks/{self.user.org}/{path}"
        status, answer = await self.request("trigger", "POST", route, json=body, headers=headers)
        assert status in (200, 202), answer
        return status, answer

    async def all(self, path, **filters):
        items, cursor = [], ""
        while cursor is not None:
            page = await self.api(path, limit=500, cursor=cursor, **filters)
            items, cursor = items + page["items"], page["next"]
        return items

    async def is_settled(self):
        for status in ("queued", "running"):
            if (await self.api("/runs", status=status, limit=1))["items"]:
                return False
        waiting = await self.all("/runs", status="waiting")
        unknown = await self.all("/approvals", status="pending", kind="outcome")
        return len(waiting) == len(unknown)

    async def note_endings(self, log):
        listed = await self.all("/runs")
        for first in range(0, len(listed), 32):
            batch = listed[first : first + 32]
            runs = await asyncio.gather(*(self.api(f"/runs/{each['id']}") for each in batch))
            for summary, run in zip(batch, runs, strict=True):
                self._scene.note(
                    log,
                    run=run["id"],
                    status=run["status"],
                    listed=summary["status"],
                    output=run["last_output"],
                    error=run["error"],
                    awaits=[each["kind"] for each in run["awaiting"]],
                )
