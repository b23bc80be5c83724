"""A run driven by hand: the engine alone, with a clock that the test moves."""

import json

from pydantic import TypeAdapter

from sabar.blocks.catalog import installed_blocks
from sabar.contracts import facts as f
from sabar.contracts import messages as m
from sabar.contracts.approvals import Verdict
from sabar.contracts.failures import Failure
from sabar.contracts.limits import Limits
from sabar.contracts.runs import RunSummary
from sabar.contracts.transcript import AssistantMessage, ModelReply, TextPart, ToolCallPart, Usage
from sabar.contracts.values import Output
from sabar.engine.definition.plan import Plan
from sabar.engine.machine.commands import command_for
from sabar.engine.machine.fold import fold
from sabar.engine.machine.handlers import Recalled, handle_message
from sabar.engine.machine.history import History
from sabar.engine.machine.state import RunState
from sabar.engine.machine.views import view_of
from tests.support.user import workflow

RUN = {"org": "acme", "run": "run_1"}
_FACTS = TypeAdapter(list[f.Fact])


class Simulation:
    def __init__(
        self, nodes, value=None, *, trigger="start", limits=None, event=None, recalled=(), **origin
    ):
        self.recalled = recalled
        self.plan = Plan.load(workflow(nodes), installed_blocks())
        self.limits = limits or Limits()
        self.state = RunState(**RUN)
        self.now = 1000.0
        self.log = []
        self.sent = []
        origin = m.Origin(
            workflow="flow",
            version=1,
            definition="",
            trigger=trigger,
            event={"body": value, **(event or {})},
            traceparent="00-1-1-00",
            **origin,
        )
        self.start = m.StartRun(**RUN, origin=origin)
        self.deliver(self.start)

    def deliver(self, message):
        facts, self.state = handle_message(self.state, message, self.plan, self.limits, self.now)
        while step := next((step for step in self.state.running if step.recall), None):
            read = Recalled(step.id, self.recalled)
            more, self.state = handle_message(self.state, read, self.plan, self.limits, self.now)
            facts += more
        self.log += facts
        moved = {fact.step for fact in facts if isinstance(fact, f.CallSent | f.CallResent)}
        self.sent += [self._command(s) for s in self.state.running if s.queue and s.id in moved]
        return facts

    def call(self, step_id):
        """The command that a step awaits."""
        return self._command(self.state.steps[step_id])

    def awaiting(self):
        return sorted(step.id for step in self.state.running if step.call)

    def returns(self, step_id, value):
        return self.deliver(self.call(step_id).finished(output=Output.of(value)))

    def fails(self, step_id, code="http_status", **details):
        failure = Failure(code=code, message="It broke", **details)
        return self.deliver(self.call(step_id).finished(failure=failure))

    def replies(self, step_id, *parts, stop="end"):
        return self.deliver(self.call(step_id).finished(reply=reply(*parts, stop=stop)))

    def verdict(self, command, status, **fields):
        return command.finished().model_copy(update={"verdict": Verdict(status=status, **fields)})

    def decides(self, step_id, status, **fields):
        return self.deliver(self.verdict(self.call(step_id), status, **fields))

    def wake(self, seconds=None, **drained):
        """Without `seconds`, at the run's next timer."""
        self.now = self.state.wake_at if seconds is None else self.now + seconds
        return self.deliver(m.WakeRun(**RUN, drained=drained))

    def retry(self):
        return self.deliver(m.RetryRun(**RUN, id="", retries=self.state.retries))

    def cancel(self):
        return self.deliver(m.CancelRun(**RUN, id=""))

    @property
    def stored(self):
        """The log, as it is read back."""
        return _FACTS.validate_json(_FACTS.dump_json(self.log))

    @property
    def run(self):
        summary = RunSummary(
            id="run_1", workflow="flow", version=1, status="queued", trace_id="1", created_at=0
        )
        return view_of(fold(RunState(**RUN), self.stored), summary)

    @property
    def steps(self):
        history = History(RunState(**RUN))
        for fact in self.stored:
            history.read(fact)
        return {step.id: step for step in history.steps()}

    def _command(self, step):
        return command_for(self.state, self.plan, step, seq=0, resent=False)


def reply(*parts, stop="end"):
    parts = tuple(TextPart(text=part) if isinstance(part, str) else part for part in parts)
    usage = Usage(input_tokens=10, output_tokens=1)
    return ModelReply(message=AssistantMessage(parts=parts), usage=usage, stop=stop)


def asks(name, arguments):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return ToolCallPart(id=f"call_{name}", name=name, arguments=text)


def start(*targets):
    return {"type": "manual", "next": list(targets)}


def http(**settings):
    return {"type": "http", "url": "https://shop.example/", **settings}


def set_state(values, **keys):
    return {"type": "set_state", "values": values, **keys}


def tool(**settings):
    return {
        "type": "tool",
        "description": "Looks up an order.",
        "effect": "read",
        "parameters": {"properties": {"id": {"type": "string"}}, "required": ["id"]},
        "block": http(url="https://shop.example/orders/{args.id}"),
        **settings,
    }


def agent_flow(agent=None, model=None, **tools):
    return {
        "start": start("agent"),
        "agent": {
            "type": "agent",
            "uses": {"model": "model", "tools": list(tools)},
            **(agent or {}),
        },
        "model": {"type": "chat_model", "connection": "openai", "model": "small", **(model or {})},
        **tools,
    }


def value(given, **keys):
    return {"type": "transform", "value": given, **keys}


def split(body, items="{input}", **keys):
    return {"type": "split", "items": items, "next": body, **keys}


def collect(**keys):
    return {"type": "collect", **keys}


def loop(condition, body, done=(), **keys):
    links = {"loop": body, "done": done or []}
    return {"type": "while", "condition": condition, "max_iterations": 5, "next": links, **keys}
