"""Find the installed connection kinds, for settings that take any provider with some feature."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint

from sabar.blocks.entry_points import choose_entry_points, import_failure, package_of
from sabar.contracts.failures import SabarError
from sabar.contracts.released_connections import RELEASED_PROVIDERS


@dataclass(frozen=True)
class ProvidersWith:
    """The names of the installed connection kinds that have a feature, looked up when needed."""

    feature: str

    def __iter__(self) -> Iterator[str]:
        return iter(_providers_with(self.feature))


ANY_MODEL_PROVIDER = ProvidersWith("models")


@cache
def _providers_with(feature: str) -> tuple[str, ...]:
    return tuple(
        name
        for name, point in kind_entry_points().items()
        if feature in getattr(load_kind(point), "features", ())
    )


@cache
def kind_entry_points() -> Mapping[str, EntryPoint]:
    """By provider: those of the first release in their usual order, then the others by name."""
    points = choose_entry_points("sabar.connections", RELEASED_PROVIDERS, faulty_kind)
    order = dict.fromkeys([*(name for name in RELEASED_PROVIDERS if name in points), *points])
    return {name: points[name] for name in order}


def load_kind(point: EntryPoint) -> object:
    try:
        return point.load()
    except Exception as error:
        raise faulty_kind(point, import_failure(error)) from error


def faulty_kind(point: EntryPoint, reason: str) -> SabarError:
    package = package_of(point)
    message = (
        f"The connection kind '{point.name}' of the package {package} cannot be used: {reason}"
    )
    return SabarError("invalid_connection_kind", f"{message}. Mend that package, or uninstall it")
