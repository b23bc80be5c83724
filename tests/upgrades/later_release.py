"""A worker of the next release: this one, with one more of each thing that a release can add."""

import json
import runpy
from importlib.metadata import EntryPoint
from typing import Annotated, Literal, get_args

from msgspec.structs import replace
from pydantic import Field, TypeAdapter

from sabar.blocks.catalog import installed_blocks
from sabar.blocks.http import Http
from sabar.blocks.providers import kind_entry_points
from sabar.contracts import facts, messages
from sabar.integrations.openai import OpenAi
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.storage import run_log
from sabar.runtime.storage.commits import codec
from sabar.runtime.storage.signals import Signals
from sabar_orchestrator import main as orchestrator

NEW_FACTS = "new-facts"
"""The workflow whose logs get a new kind of fact."""


class Deliver(Http):
    """A new block."""


class LaterHttp(Http):
    """A new setting, and a new value for an old one."""

    priority: int = 0
    method: Literal["GET", "POST", "PURGE"] = "GET"


class LaterAi(OpenAi):
    """A new kind of connection."""


class CallDone(messages.CallFinished):
    kind: Literal["call_done"] = "call_done"


class Recheck(messages.CheckCall):
    kind: Literal["recheck"] = "recheck"


class Noted(facts.Timed):
    kind: Literal["noted"] = "noted"


def _with(union, *kinds):
    joined = get_args(union)[0]
    for kind in kinds:
        joined |= kind
    return Annotated[joined, Field(discriminator="kind")]


def _renewed(message):
    newer = {messages.CallFinished: CallDone, messages.CheckCall: Recheck}.get(type(message))
    return newer(**message.model_dump(exclude={"kind"})) if newer else message


def _add_messages():
    orchestrator.Inbound = _with(messages.Inbound, CallDone, Recheck)
    send, keep = Bus.send, Signals.keep

    def renewing(bus, queue, message, *more, **named):
        return send(bus, queue, _renewed(message), *more, **named)

    Bus.send = renewing
    Signals.keep = lambda signals, signal: keep(signals, _renewed(signal))


def _add_fields():
    send_raw = Bus.send_raw

    def with_field(bus, message, headers):
        body = json.loads(message.body) | {"priority": 1}
        if "ask" in body:
            body["ask"]["approvers"]["quorum"] = 1
        return send_raw(bus, replace(message, body=json.dumps(body).encode()), headers)

    Bus.send_raw = with_field


def _add_facts():
    fact = _with(facts.Fact, Noted)
    codec._FACT, codec._FACTS = TypeAdapter(fact), TypeAdapter(list[fact])
    append, commits_in = run_log.RunLog.append, run_log.RunLog._commits_in

    def noting(log, head, new, state):
        noted = [Noted(at=0)] if state.origin and state.origin.workflow == NEW_FACTS else []
        return append(log, head, [*new, *noted], state)

    async def folding(log, document, kept):
        async for commit in commits_in(log, document, kept):
            yield replace(commit, facts=[each for each in commit.facts if type(each) is not Noted])

    run_log.RunLog.append, run_log.RunLog._commits_in = noting, folding


if __name__ == "__main__":
    installed_blocks().update(deliver=Deliver, http=LaterHttp)
    kind_entry_points()["later_ai"] = EntryPoint("later_ai", f"{__spec__.name}:LaterAi", "")
    _add_messages()
    _add_fields()
    _add_facts()
    runpy.run_module("sabar.cli.hosting.worker", run_name="__main__")
