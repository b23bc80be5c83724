"""However messages are repeated, delayed, lost or reordered, a run comes to the same end."""

import zlib

from hypothesis import given, settings
from hypothesis import strategies as st

from sabar.contracts.failures import Failure
from sabar.contracts.messages import RememberTurn, RunAction, WakeRun
from sabar.contracts.subjects import Queue
from sabar.contracts.values import Output
from sabar.engine.machine.fold import fold
from sabar.engine.machine.state import RunState
from tests.engine.simulation import RUN, Simulation, asks, http, reply, set_state, start, tool

SEEDED = settings(max_examples=150, derandomize=True, deadline=None, database=None)
_SEEN = "{last_output}|{state.a ?? 0}|{state.b ?? 0}"
_EVEN = "size({last_output}) % 2 == 0"
_STEPS = [
    http(body=_SEEN),
    http(body=_SEEN, method="POST"),
    set_state({"a": _SEEN}),
    set_state({"b": _SEEN}),
    {"type": "wait", "duration": 2},
    {"type": "if", "condition": _EVEN},
    {"type": "agent", "message": _SEEN, "uses": {"model": "model", "tools": "lookup"}},
    {"type": "agent", "message": _SEEN, "uses": {"model": "model", "memory": "memory"}},
]
_CONTAINERS = [
    {"type": "split", "items": [1, "{last_output}", 3], "concurrency": 2},
    {"type": "while", "condition": "{item.iteration} < 2", "max_iterations": 2},
]


def graph(draw, nodes, prefix, way_out, on_errors):
    """Adds any graph without a cycle, whose every step shows what it saw. Gives its first nodes."""
    ids = [f"{prefix}{index}" for index in range(draw(st.integers(2, 3 if way_out else 7)))]

    def links(later):
        return draw(st.lists(st.sampled_from(later), max_size=3, unique=True)) if later else []

    for index, node_id in enumerate(ids):
        later = ids[index + 1 :] + way_out
        onward = way_out if node_id == ids[-1] else links(later)
        block = draw(st.sampled_from(_STEPS + _CONTAINERS * 2 * (len(prefix) < 4)))
        # Inside a split, a failure that is not handled fails only its item.
        on_error = draw(st.sampled_from(on_errors + ["fail"] * ("s" in prefix)))
        ports = {"out": onward}
        if block["type"] == "if":
            ports, on_error = {"then": onward, "else": links(later)}, "fail"
        elif block["type"] == "split":
            nodes[f"{node_id}-all"] = {"type": "collect", "next": onward}
            ports = {"out": graph(draw, nodes, f"{node_id}s", [f"{node_id}-all"], on_errors)}
        elif block["type"] == "while":
            ports = {
                "loop": graph(draw, nodes, f"{node_id}w", [node_id], on_errors),
                "done": onward,
            }
        ports |= {"error": links(later)} if on_error == "branch" else {}
        keys = {"next": ports, "on_error": on_error, "retry": draw(st.integers(0, 2))}
        nodes[node_id] = block | keys
    return list(dict.fromkeys([ids[0], ids[-1], *links(ids)]))


@st.composite
def workflows(draw, on_errors):
    model = {"connection": "openai", "model": "small", "retry": 1, "fallbacks": ["other"]}
    nodes = {
        "model": {"type": "chat_model", **model},
        "lookup": tool(retry=1),
        "memory": {"type": "memory", "key": "one"},
    }
    first = graph(draw, nodes, "n", [], on_errors)
    return {"start": start(*first), "other": start(first[-1]), **nodes}


def answer(command):
    """The outside world: the same answer to the same command, and a failure for one in four."""
    if isinstance(command, RememberTurn):
        return command.finished()
    given = command.action if isinstance(command, RunAction) else command.request
    digest = zlib.crc32(f"{command.call}{given!r}".encode())
    if zlib.crc32(f"{digest}/{command.attempt}".encode()) % 4 == 0:
        return command.finished(failure=Failure(code="broke", message="", retryable=digest % 3 > 0))
    if isinstance(command, RunAction):
        return command.finished(output=Output(raw=str(digest)))
    if len(command.request.messages) < digest % 6:
        calls = asks("lookup", {"id": str(digest)}), asks("lookup", {"id": digest % 2 or "x"})
        return command.finished(reply=reply(*calls))
    return command.finished(reply=reply(str(digest)))


def in_order(nodes):
    sim = Simulation(nodes, "hello")
    while sim.state.status != "succeeded":
        if sim.state.ended:
            sim.retry()
        elif sim.awaiting():
            sim.deliver(answer(sim.call(sim.awaiting()[0])))
        else:
            sim.wake()
    return sim


def in_any_order(nodes, random):
    sim = Simulation(nodes, "hello")
    seen, queue, answered = [sim.start], [], 0
    while sim.state.status != "succeeded":
        queue += map(answer, sim.sent[answered:])
        answered = len(sim.sent)
        sim.now += random.random()
        move = random.choice(["deliver"] * 4 + ["repeat", "repeat", "lose", "wake"])
        if sim.state.ended and move == "wake":
            sim.retry()
        elif move == "repeat":
            sim.deliver(random.choice(seen))
        elif move == "wake" or not queue:
            drained = sim.now - random.choice([0, 5])
            seen.append(WakeRun(**RUN, drained=dict.fromkeys(Queue, drained)))
            sim.deliver(seen[-1])
        else:
            seen.append(queue.pop(random.randrange(len(queue))))
            if move == "deliver":
                sim.deliver(seen[-1])
    for message in (*queue, *seen):
        assert sim.deliver(message) == []
    return sim


def outcome(sim):
    steps = {
        step.id: (
            step.status,
            step.output,
            [(c.id, c.attempt, c.input, c.output) for c in step.calls],
        )
        for step in sim.steps.values()
    }
    return sim.run.model_dump(exclude={"ended_at"}), steps


@SEEDED
@given(workflows(["continue", "branch"]), st.randoms(use_true_random=True))
def test_the_outcome_and_the_calls_made_never_depend_on_delivery(nodes, random):
    sim = in_any_order(nodes, random)
    assert outcome(sim) == outcome(in_order(nodes))
    assert fold(RunState(**RUN), sim.stored) == sim.state


@SEEDED
@given(workflows(["fail", "continue", "branch"]), st.randoms(use_true_random=True))
def test_a_write_is_sent_under_one_id_and_attempt_until_its_result_is_recorded(nodes, random):
    """Failures race here, and each is retried. A claim then makes every resend harmless."""
    sim = in_any_order(nodes, random)
    recorded = {(c.id, c.attempt) for step in sim.steps.values() for c in step.calls if c.ended_at}
    payloads = {}
    for command in (each for each in sim.sent if isinstance(each, RunAction)):
        assert payloads.setdefault(command.call, command.action) == command.action
        assert (command.call, command.attempt) in recorded
