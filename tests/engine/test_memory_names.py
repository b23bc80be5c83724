"""Which stored history each memory node has, from one version to the next."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sabar.blocks.catalog import installed_blocks
from sabar.engine.definition.memory_renames import succession
from sabar.engine.definition.plan import Plan
from tests.engine.strategies import seeded
from tests.support.chats import MODEL
from tests.support.user import workflow


def version(keys=None, instructions=None, spare=(), **uses):
    """Each keyword is an agent, and the memory that it uses."""
    nodes = {"mini": MODEL}
    for agent, memory in uses.items():
        links = {"model": "mini"} | ({"memory": memory} if memory else {})
        told = (instructions or {}).get(agent, "")
        nodes[agent] = {"type": "agent", "instructions": told, "uses": links}
    for memory in filter(None, (*uses.values(), *spare)):
        nodes[memory] = {"type": "memory", "key": (keys or {}).get(memory, "k")}
    return Plan.load(workflow(nodes), installed_blocks())


def stored(*versions):
    names, old = {}, None
    for plan in versions:
        names, old = succession(old, names, plan).names, plan
    return {node: name for node, name in names.items() if node in old.nodes}


@pytest.mark.parametrize(
    ("versions", "expected"),
    [
        ([{"x": "a"}, {"x": "b"}], {"b": "a"}),
        ([{"x": "a"}, {"x": "b"}, {"x": "c"}, {"x": "a"}], {"a": "a"}),
        ([{"x": "a"}, {"y": "b"}], {"b": "a"}),
        ([{"x": "a", "y": "b"}, {"x": "c", "y": "d"}], {"c": "a", "d": "b"}),
        ([{"x": "a", "y": "b"}, {"x": "b", "y": "c"}], {"b": "a", "c": "b"}),
        ([{"x": "a", "y": "b"}, {"x": "b", "y": "a"}], {"b": "a", "a": "b"}),
        ([{"x": "a"}, {"x": "b", "y": "b"}], {"b": "a"}),
        ([{"x": "a"}, {"x": "b"}, {"x": "b", "y": "a"}], {"b": "a", "a": "a#2"}),
        ([{"x": "a"}, {"x": "b"}, {"x": None}, {"x": "b"}], {"b": "a"}),
    ],
)
def test_a_renamed_memory_keeps_its_history(versions, expected):
    assert stored(*(version(**each) for each in versions)) == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({"x": "a", "y": None}, {"x": None, "y": "b"}, {"b": "b"}),
        ({"x": "a", "y": "a"}, {"x": "a", "y": "b"}, {"a": "a", "b": "b"}),
        ({"x": "a", "y": "b"}, {"x": "b", "y": "b"}, {"b": "b"}),
        ({"x": "a"}, {"x": "b", "spare": ["a"]}, {"a": "a", "b": "b"}),
        ({"x": "a"}, {"y": "b", "keys": {"b": "another"}}, {"b": "b"}),
    ],
    ids=["other agent", "split", "merged", "unlinked", "other key"],
)
def test_another_memory_is_not_taken_for_a_renamed_one(old, new, expected):
    assert stored(version(**old), version(**new)) == expected


def test_renamed_agents_are_told_apart_by_their_settings_or_else_it_is_unclear():
    old = version(x="a", y="b", instructions={"x": "Sell", "y": "Help"})
    new = version(p="c", q="d", instructions={"p": "Help", "q": "Sell"})
    assert stored(old, new) == {"c": "b", "d": "a"}
    unclear = succession(old, {}, version(p="c", q="d")).unclear
    assert unclear == {"c": ["a", "b"], "d": ["a", "b"]}


def test_going_back_to_a_former_version_finds_its_history_with_no_warning():
    old, new = version(x="a"), version(y="b", keys={"b": "another"})
    back = succession(new, succession(old, {}, new).names, old)
    assert (back.names["a"], back.unclear) == ("a", {})


@settings(seeded, max_examples=100)
@given(st.lists(st.dictionaries(st.sampled_from("xyz"), st.sampled_from("abcd")), max_size=5))
def test_two_memories_never_share_a_history_and_publishing_again_moves_none(uses):
    versions = [version(), *(version(**each) for each in uses)]
    names = stored(*versions)
    assert len(set(names.values())) == len(names)
    assert stored(*versions, versions[-1]) == names
