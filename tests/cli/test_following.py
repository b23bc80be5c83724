from types import SimpleNamespace

import pytest

from sabar.cli.runs.progress import follow, show_outcome
from tests.support.chats import MODEL, agent
from tests.support.provider import Say


async def test_items_iterations_ports_and_waits_are_told_apart(sabar, author, model):
    model.script = lambda seen: Say(f"About {seen.user}")
    await author.publish(
        {
            "start": {"type": "manual", "next": "each"},
            "each": {"type": "split", "items": ["a", "b"], "next": "helper"},
            "helper": agent(next="all"),
            "all": {"type": "collect", "next": "again"},
            "again": {
                "type": "while",
                "condition": "{item.iteration} < 2",
                "max_iterations": 5,
                "next": {"loop": "rest"},
            },
            "rest": {"type": "wait", "duration": 0.05, "next": "again"},
            "mini": MODEL,
        }
    )
    out = (await sabar("run", "flow")).out
    print(out)
    for line in ("> helper[1]", "+ helper[0] succeeded", "+ again succeeded -> done"):
        assert line in out.splitlines()
    assert "> rest[1]\n  waiting until " in out
    assert out.count("About a\n") == out.count("About b\n") == 1


def call(kind, step, **more):
    return kind, {"step": step, "call": {"kind": "model", "name": "mini", **more}}


def text(step, offset, piece):
    return "text", {"step": step, "offset": offset, "text": piece}


def test_two_models_that_write_at_once_are_not_mixed(capsys):
    events = [
        *(call("call.started", step) for step in "ab"),
        *(text("a", 0, "One "), text("b", 0, "Un "), text("a", 4, "two")),
        call("call.ended", "a", output={"raw": "One two"}),
        text("b", 3, "deux"),
        call("call.ended", "b", output={"raw": "Un deux"}),
    ]
    follow(SimpleNamespace(events=lambda _: events), "run")
    assert capsys.readouterr().out.splitlines()[2:] == ["  a: One two", "  b: Un deux"]


@pytest.mark.parametrize(("cost", "shown"), [(None, "cost unknown"), (0.00042, "$0.000420")])
def test_the_outcome_shows_the_cost(capsys, cost, shown):
    usage = {"input_tokens": 1, "output_tokens": 2, "cost": cost}
    run = {"id": "r", "status": "cancelled", "trace_id": "t", "error": None, "conversation": None}
    show_outcome(run | {"usage": usage})
    assert f"(3 tokens, {shown}, trace t)" in capsys.readouterr().out


def test_the_outcome_shows_what_the_cache_gave_and_took(capsys):
    usage = {"input_tokens": 90, "output_tokens": 10, "cost": 1}
    run = {"id": "r", "status": "cancelled", "trace_id": "t", "error": None, "conversation": None}
    show_outcome(run | {"usage": usage | {"cached_tokens": 70, "cache_write_tokens": 15}})
    assert "(100 tokens, 70 read from cache, 15 written to cache, $1.00," in capsys.readouterr().out
