"""A pytest plug-in that tells integration tests from fast ones, and orders the files.

A test is marked `integration` if its code, or that of a fixture or a helper that it uses, names
something that starts a server, a browser or another program. `--fast` runs all the others.
"""

import inspect
import zlib
from collections import defaultdict
from types import CodeType

import pytest
from hypothesis import settings

from sabar.cli.local import programs
from sabar.cli.local.node import ensure_packages
from sabar.cli.local.processes import Process
from tests.support import forked

FAST_EXAMPLES = 10

_STARTERS = (programs.ensure_program, ensure_packages, forked.run_forked)
_STARTING_NAMES = {"async_playwright", "create_subprocess_exec", "subprocess"}
# What an unmarked test must not reach.
_GUARDED = ((Process, "launch"), (programs, "_fetch"), (forked, "_Child"))
_MISSING_MARK = (
    "This test starts a server or a command, or downloads a program, which `make test-fast` "
    "must not do. Mark it with @pytest.mark.integration."
)
_known = {}


def pytest_addoption(parser):
    parser.addoption(
        "--fast",
        action="store_true",
        help=f"leave out integration tests, and try {FAST_EXAMPLES} examples per property",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "integration: starts a server, a browser or a command")


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    ranks = defaultdict(int)
    for item in items:
        scopes = _server_scopes(item)
        if scopes:
            item.add_marker("integration")
        ranks[item.path] = max(ranks[item.path], bool(scopes) + bool(scopes - {"session"}))
    yield
    if config.getoption("fast"):
        config.hook.pytest_deselected(items=[*filter(_is_integration, items)])
        items[:] = [item for item in items if not _is_integration(item)]
        for item in items:
            _limit_examples(item.function)
    if hasattr(config, "workerinput"):
        # Files with servers of their own take longest, so they start first and no worker ends
        # alone. The checksum mixes the folders: tests that wait run beside tests that compute.
        items.sort(key=lambda item: (-ranks[item.path], zlib.crc32(item.location[0].encode())))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    with pytest.MonkeyPatch.context() as patch:
        if not _is_integration(item):
            for owner, name in _GUARDED:
                patch.setattr(owner, name, lambda *_, **__: pytest.fail(_MISSING_MARK))
        return (yield)


def _is_integration(item):
    return item.get_closest_marker("integration") is not None


def _limit_examples(test):
    if given := getattr(test, "_hypothesis_internal_use_settings", None):
        fewer = min(given.max_examples, FAST_EXAMPLES)
        test._hypothesis_internal_use_settings = settings(given, max_examples=fewer)


def _server_scopes(item):
    """The scopes in which servers are started for this test. Empty if there are none."""
    fixtures = [each for named in item._fixtureinfo.name2fixturedefs.values() for each in named]
    users = [("function", item.function), *((each.scope, each.func) for each in fixtures)]
    return {scope for scope, function in users if _starts_server(function)}


def _starts_server(function):
    if function not in _known:
        _known[function] = any(map(_is_starter, _reachable(function)))
    return _known[function]


def _is_starter(thing):
    if inspect.isclass(thing):
        return issubclass(thing, Process)
    if _is_ours(thing):
        return not _STARTING_NAMES.isdisjoint(_names(_undecorated(thing).__code__))
    return thing in _STARTERS


def _reachable(function):
    """Yield the functions and classes that it names, following those of the tests themselves."""
    seen, pending = set(), [function]
    while pending:
        thing = pending.pop()
        if not (inspect.isfunction(thing) or inspect.isclass(thing)) or thing in seen:
            continue
        seen.add(thing)
        yield thing
        if not _is_ours(thing):
            continue
        if inspect.isclass(thing):
            pending += [*thing.__bases__, *vars(thing).values()]
        else:
            inner = _undecorated(thing)
            pending += map(inner.__globals__.get, _names(inner.__code__))


def _is_ours(thing):
    return thing.__module__.startswith("tests.")


def _undecorated(function):
    is_property_test = hasattr(function, "hypothesis")
    return inspect.unwrap(function.hypothesis.inner_test if is_property_test else function)


def _names(code):
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
