"""Load and check the installed connection kinds."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.metadata import EntryPoint
from inspect import isabstract
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, SecretBytes, SecretStr
from pydantic.fields import FieldInfo

from sabar.blocks.entry_points import import_failure
from sabar.blocks.providers import faulty_kind, kind_entry_points, load_kind
from sabar.contracts.connections import Connection, ConnectionChange
from sabar.contracts.failures import TooNew
from sabar.sdk import Address, ConnectionKind

Kind = type[ConnectionKind]

COMMON_FIELDS = frozenset(ConnectionChange.model_fields)
"""Every connection shows these, whatever its kind, so a kind that has one keeps its type."""
_RESERVED = Connection.model_fields.keys() - COMMON_FIELDS | {"addresses", "title"}
_WHOLE_NUMBERS = ("max_concurrency", "requests_per_minute")


@cache
def installed_kinds() -> Mapping[str, Kind]:
    """The kinds by provider. A faulty one stops the process, as a faulty block does."""
    return {name: _checked(point) for name, point in kind_entry_points().items()}


def kind_of(connection: Connection) -> Kind:
    """Raises `TooNew`, as another replica may have the kind."""
    if kind := installed_kinds().get(connection.provider):
        return kind
    raise not_installed(connection.name, connection.provider)


def not_installed(name: str, provider: str) -> TooNew:
    return TooNew(
        "unknown_connection_kind",
        f"'{name}' is a connection to {provider}, which is not installed here. "
        "Install its package, or remove the connection",
    )


@cache
def secret_fields(kind: Kind) -> tuple[str, ...]:
    return tuple(
        name for name, info in kind.model_fields.items() if _bare(info.annotation) is SecretStr
    )


def is_marked(info: FieldInfo, marker: type) -> bool:
    """True if the marker is on the field, or anywhere inside its type."""
    return any(isinstance(part, marker) for part in _parts(info.rebuild_annotation(), set()))


def _checked(point: EntryPoint) -> Kind:
    if not re.fullmatch(r"[a-z][a-z0-9_.-]*", point.name):
        raise faulty_kind(point, "a provider is written in lower case, as in `acme_crm`")
    kind = load_kind(point)
    if not (isinstance(kind, type) and issubclass(kind, ConnectionKind)):
        raise faulty_kind(point, f"{point.value} does not derive from sabar.sdk.ConnectionKind")
    if isabstract(kind):
        raise faulty_kind(point, f"it lacks `{min(kind.__abstractmethods__)}`")
    if not isinstance(getattr(kind, "title", None), str):
        raise faulty_kind(point, "it lacks `title`")
    if kind.max_clients < 1:
        raise faulty_kind(point, "`max_clients` is at least 1")
    for name, info in kind.model_fields.items():
        if fault := _fault_of(name, info, is_secret=name in secret_fields(kind)):
            raise faulty_kind(point, fault)
    try:
        kind.model_json_schema()
    except Exception as error:
        raise faulty_kind(point, import_failure(error)) from error
    return kind


def _fault_of(name: str, info: FieldInfo, *, is_secret: bool) -> str | None:
    if name in _RESERVED or hasattr(Connection, name) or hasattr(ConnectionKind, name):
        return f"`{name}` is a key of every connection, so no field can have it"
    if info.alias or info.validation_alias or info.serialization_alias:
        return f"`{name}` has an alias, which no field may have"
    if not is_secret and any(map(_is_secret_type, _parts(info.annotation, set()))):
        return f"`{name}` holds a secret, so its own type must be `Secret` or `Secret | None`"
    if is_secret and not info.is_required() and info.get_default(call_default_factory=True):
        return f"`{name}` is a secret, so it can have no default but None"
    if name in COMMON_FIELDS and not _has_usual_type(name, info):
        return f"`{name}` has one type in every connection, so give this field another name"
    return None


def _has_usual_type(name: str, info: FieldInfo) -> bool:
    bare = _bare(info.annotation)
    if name == "secret":
        return bare is SecretStr
    if name in _WHOLE_NUMBERS:
        return bare is int
    is_text = bare is str or all(isinstance(each, str) for each in get_args(bare) or [None])
    return is_text and is_marked(info, Address) == (name == "base_url")


def _is_secret_type(part: object) -> bool:
    return isinstance(part, type) and issubclass(part, SecretStr | SecretBytes)


def _bare(annotation: Any) -> Any:
    """A type without its markers and its `| None`."""
    if get_origin(annotation) is Annotated:
        return _bare(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        options = [each for each in get_args(annotation) if each is not NoneType]
        return _bare(options[0]) if len(options) == 1 else annotation
    return annotation


def _parts(annotation: object, seen: set[type]) -> Iterator[object]:
    """Every type and marker within an annotation, through nested models."""
    yield annotation
    inner = list(get_args(annotation))
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        if annotation in seen:
            return
        seen.add(annotation)
        inner += [info.rebuild_annotation() for info in annotation.model_fields.values()]
    for each in inner:
        yield from _parts(each, seen)
