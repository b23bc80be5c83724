"""The tests' own machinery, where a fault would otherwise pass unseen or show late."""

import pkgutil
from importlib.util import find_spec

import pytest

from sabar.cli.local import processes
from tests.chaos.sabotage import POINTS, SAFEGUARDS
from tests.support import forked


def test_a_test_that_is_not_marked_cannot_start_a_server():
    # Named through its module, which hides it from the automatic marking.
    with pytest.raises(pytest.fail.Exception, match=r"pytest\.mark\.integration"):
        processes.Process("server", ["true"]).start()


def test_a_test_is_marked_for_the_fixtures_of_its_fixtures(request, user):
    assert request.node.get_closest_marker("integration")


def test_every_preloaded_module_exists():
    # The fork server skips a wrong name in silence, and every start is then slower.
    assert [name for name in forked.preloaded_modules() if not find_spec(name)] == []


def test_everything_that_the_chaos_run_patches_exists():
    for _, owner, name, *_ in (*POINTS.values(), *SAFEGUARDS.values()):
        assert hasattr(pkgutil.resolve_name(owner), name), f"{owner}.{name}"
