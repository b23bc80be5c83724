"""Realistic runs: a 6 kB prompt, 20 tools, several 8 kB results, then a loop that appends.

In every fifth, the input, one result and the loop's state are past 256 kB.
"""

import json

from aiohttp import web

from tests.chaos.client import MODEL, RETRY
from tests.chaos.payloads import difference, digest, text
from tests.chaos.workloads.base import Workload
from tests.support.provider import Call, Say

_PROMPT = text("Instructions", 6000, plain=True)
_TOOLS = {f"source_{n}": text(f"Source{n}", 200, plain=True) for n in range(20)}
_LINES = 6
_LARGE = 300_000


def _is_large(job):
    return int(job[2:]) % 5 == 1


def _brief(job):
    return text(job, _LARGE if _is_large(job) else 1000)


def _calls(job):
    number = int(job[2:])
    return [(f"source_{(number + n) % 20}", {"job": job, "n": n}) for n in range(3 + number % 6)]


def _result(job, n):
    return text(f"{job}/result/{n}", _LARGE if _is_large(job) and n == 1 else 8000)


def _line(job, n):
    return text(f"{job}/line/{n}", 2000)


def _answer(job):
    return text(f"{job}/answer", 1000)


def _whole(job):
    return _brief(job) + _answer(job) + "".join(_line(job, n) for n in range(_LINES))


def _http(url, **settings):
    return {"type": "http", "connection": "shop", "url": url, **settings}


def _workflow():
    parameters = {"properties": {"job": {"type": "string"}, "n": {"type": "integer"}}}
    tool = {"type": "tool", "effect": "read", "parameters": parameters, "retry": RETRY}
    tool |= {"max_result_chars": 2 * _LARGE, "block": _http("/result/{args.job}/{args.n}")}
    return {
        "hook": {"type": "webhook", "path": "in", "auth": "none", "respond": "accepted"}
        | {"next": "writer"},
        "writer": {"type": "agent", "instructions": _PROMPT, "message": "{input.brief}"}
        | {"uses": {"model": "mini", "tools": list(_TOOLS)}, "next": "begin"},
        "mini": MODEL,
        **{name: tool | {"description": about} for name, about in _TOOLS.items()},
        "begin": {"type": "set_state", "values": {"log": "{event.body.brief}{outputs.writer.raw}"}}
        | {"next": "again"},
        "again": {"type": "while", "condition": f"{{item.iteration}} < {_LINES}"}
        | {"max_iterations": _LINES + 1, "next": {"loop": "fetch", "done": "file"}},
        "fetch": _http("/line/{event.body.job}/{item.iteration}", retry=RETRY, next="append"),
        "append": {"type": "set_state", "values": {"log": "{state.log}{outputs.fetch.raw}"}}
        | {"next": "again"},
        "file": _http("/file/{event.body.job}/0", method="PUT", body={"log": "{state.log}"})
        | {"idempotent": True, "retry": RETRY},
    }


class Reports(Workload):
    name = "reports"
    seconds = 1.5
    most_ahead = 15

    async def prepare(self):
        await self.serve_model(self._model)
        await self.serve_shop(self._shop)
        await self.user.publish(_workflow())

    async def send(self, number):
        self.unfinished.add(job := f"R-{number}")
        body = {"job": job, "brief": _brief(job)}
        _, answer = await self.client.hook("in", body, {"Idempotency-Key": job})
        self.note("reports", job=job, run=answer["run_id"], digest=digest(_whole(job)))

    def _model(self, seen):
        job, made = seen.history[0][1].split(maxsplit=1)[0], len(seen.tool_results)
        calls = _calls(job)
        expected = [_PROMPT, *_TOOLS.items(), ("user", _brief(job))]
        for n in range(made):
            expected += [("assistant", f"Step {n}"), ("tool", _result(job, n))]
        offered = (each["function"] for each in seen.body.get("tools", ()))
        got = [seen.instructions, *((each["name"], each["description"]) for each in offered)]
        asked = [
            (call["function"]["name"], json.loads(call["function"]["arguments"]))
            for message in seen.body["messages"]
            for call in message.get("tool_calls", ())
        ]
        wrong = difference([*got, *seen.history, *asked], [*expected, *calls[:made]])
        self.note("transcripts", about=job, wrong=wrong)
        return [Say(f"Step {made}"), Call(*calls[made])] if calls[made:] else Say(_answer(job))

    def _shop(self, received):
        _, kind, job, n = received.path.split("/")
        if kind != "file":
            return web.Response(text={"result": _result, "line": _line}[kind](job, int(n)))
        got = json.loads(received.body)["log"]
        where = difference(got.split(" "), _whole(job).split(" "))
        self.note("filed", job=job, digest=digest(got), where=where)
        self.unfinished.discard(job)
        return web.Response(text="filed")
