"""Every name of the last release's Python API still imports, and takes the same arguments."""

import inspect
from importlib import import_module
from pathlib import Path

RELEASED = Path(__file__).with_name("released_api.txt").read_text().splitlines()


def is_kept(owner, entry):
    path, _, parameters = entry.rstrip(")").partition("(")
    *classes, name = path.split(".")
    for each in classes:
        owner = getattr(owner, each, None)
    if not hasattr(owner, name):
        bases = getattr(owner, "__mro__", ())
        return any(name in inspect.get_annotations(base) for base in bases)
    if not parameters:
        return True
    released = parameters.split(",")
    now = inspect.signature(getattr(owner, name)).parameters
    names = [each for each in now if each not in ("self", "cls")]
    added = [now[each] for each in names[len(released) :]]
    return names[: len(released)] == released and all(p.default is not p.empty for p in added)


def test_no_released_name_is_gone_or_changed():
    entries = [(module, each) for module, *names in map(str.split, RELEASED) for each in names]
    assert len(entries) > 1000
    assert [pair for pair in entries if not is_kept(import_module(pair[0]), pair[1])] == []


def test_a_missing_name_and_a_changed_parameter_are_noticed():
    base = import_module("sabar.blocks.base")
    assert is_kept(base, "ActionBlock.run(world)")
    assert not is_kept(base, "ActionBlock.run(context)")
    assert not is_kept(base, "ActionBlock.gone")
