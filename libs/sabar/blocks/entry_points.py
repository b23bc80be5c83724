"""Choose among installed entry points, for blocks and for connection kinds."""

import logging
import traceback
from collections.abc import Callable, Collection
from importlib.metadata import EntryPoint, entry_points

from sabar.contracts.failures import SabarError

log = logging.getLogger(__name__)


def choose_entry_points(
    group: str, reserved: Collection[str], faulty: Callable[[EntryPoint, str], SabarError]
) -> dict[str, EntryPoint]:
    """Give a group's entry points by name, in order. `faulty` makes the error for a name's twin.

    A plug-in wins over a built-in whose name is not `reserved`, since it may have had the name
    first, and stored workflows mean the plug-in.
    """
    chosen: dict[str, EntryPoint] = {}
    for point in sorted(entry_points(group=group), key=lambda p: (p.name, not _is_built_in(p))):
        if other := chosen.get(point.name):
            if point.name in reserved or not _is_built_in(other):
                package = package_of(other)
                raise faulty(point, f"the package {package} has that type too")
            log.warning("The package %s hides the built-in '%s'", package_of(point), point.name)
        chosen[point.name] = point
    return chosen


def import_failure(error: Exception) -> str:
    """Describe an error in a plug-in's import, with the line of its module that raised it."""
    frames = traceback.extract_tb(error.__traceback__)
    places = [f" ({each.filename}:{each.lineno})" for each in frames if each.name == "<module>"]
    return f"{type(error).__name__}: {error}{''.join(places[-1:])}"


def _is_built_in(point: EntryPoint) -> bool:
    return package_of(point) == "sabar"


def package_of(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.module
