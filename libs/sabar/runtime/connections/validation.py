"""Validate a connection's fields against its kind."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import bson
from bson.errors import BSONError
from pydantic import BaseModel, Field, SecretStr, ValidationError, create_model

from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError, as_too_new, explain
from sabar.contracts.patterns import message_of
from sabar.contracts.released_connections import RELEASED_PROVIDERS, ConnectionChange
from sabar.runtime.connections.kinds import COMMON_FIELDS, Kind, installed_kinds, secret_fields
from sabar.runtime.oauth.assertions import SigningKey
from sabar.runtime.security.scrubbing import Scrubber
from sabar.sdk import Authenticated, ConnectionKind, OAuth2
from sabar.sdk.auth import AUTH_TYPES
from sabar.sdk.fields import WRONG_FOR_KIND, AddressText

Problem = dict[str, Any]
"""Shaped as one of pydantic's errors, without the value. `field` is the field at fault."""
_AUTH_TAGS = [each.model_fields["type"].default for each in AUTH_TYPES]


class InvalidFields(SabarError):
    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("invalid_request", explain(problems))
        self.problems = problems


@dataclass(frozen=True)
class ValidFields:
    values: dict[str, Json]
    """The fields that are not secret."""
    secrets: dict[str, str]
    """The secrets that are set, in the clear."""
    addresses: dict[str, str]
    """By their path in the fields, as in `auth/token_url`."""


def validate_new(provider: str, given: Mapping[str, Json]) -> ValidFields:
    if provider not in installed_kinds():
        *others, last = installed_kinds()
        first = "', '".join(others)
        rule = f"be '{first}' or '{last}'"
        raise InvalidFields(
            [field_problem("provider", ("body", "provider"), f"Input should {rule}")]
        )
    kind = installed_kinds()[provider]
    valid = _validate(provider, kind, given)
    required = (name for name in secret_fields(kind) if kind.model_fields[name].is_required())
    if blank := [name for name in required if name not in valid.secrets]:
        raise InvalidFields([_missing(provider, name) for name in blank])
    return valid


def validate_changed(provider: str, fields: Mapping[str, Json]) -> ValidFields:
    """A stored connection may lack a required secret, as a new address drops them all."""
    return _validate(provider, with_optional_secrets(installed_kinds()[provider]), fields)


def check_known(provider: str, stored: Mapping[str, Json]) -> None:
    """Raise `TooNew` if a stored field holds a choice that a later release added."""
    kind = with_optional_secrets(installed_kinds()[provider])
    own = {name: stored[name] for name in kind.model_fields if stored.get(name) is not None}
    try:
        kind.model_validate(own, extra="ignore")
    except Exception as error:
        # Any other fault is reported to the call that uses the connection.
        if too_new := as_too_new(error):
            raise too_new from None


@cache
def with_optional_secrets(kind: Kind) -> Kind:
    optional: dict[str, Any] = {
        name: (kind.model_fields[name].rebuild_annotation(), Field(None, validate_default=False))
        for name in secret_fields(kind)
        if kind.model_fields[name].is_required()
    }
    return create_model(kind.__name__, __base__=kind, **optional) if optional else kind


def instantiate(provider: str, kind: Kind, fields: Mapping[str, Json]) -> ConnectionKind:
    """Build the kind's instance. A field that is None takes its default."""
    given = {
        name: value
        for name, value in fields.items()
        if value is not None or name not in kind.model_fields.keys() | COMMON_FIELDS
    }
    try:
        return kind.model_validate(given, context={"provider": provider})
    except ValidationError as error:
        # A plug-in's validator may quote what it refuses.
        secrets = (given.get(name) for name in secret_fields(kind))
        scrubber = Scrubber([each.strip() for each in secrets if isinstance(each, str)])
        raise InvalidFields(
            [_worded(provider, each, scrubber) for each in error.errors()]
        ) from None
    except Exception as error:
        # Most likely a validator that reads a required secret, which is not set now.
        if absent := [name for name in secret_fields(kind) if name not in given]:
            raise InvalidFields([_missing(provider, name) for name in absent]) from None
        message = f"The connection kind '{provider}' failed ({type(error).__name__})"
        raise SabarError("invalid_connection_kind", message) from None


def _validate(provider: str, kind: Kind, given: Mapping[str, Json]) -> ValidFields:
    unused = _unused_fields(provider, kind, given)
    instance = instantiate(provider, kind, {k: v for k, v in given.items() if k not in unused})
    secrets: dict[str, SecretStr | None] = {n: getattr(instance, n) for n in secret_fields(kind)}
    values = instance.model_dump(mode="json", exclude=set(secrets))
    _check_storable(values)
    _check_oauth(instance)
    return ValidFields(
        values | unused,
        {name: secret.get_secret_value() for name, secret in secrets.items() if secret},
        dict(_addresses(instance, ())),
    )


def _check_oauth(instance: ConnectionKind) -> None:
    """Refuse now what would fail at the first call."""
    if not (isinstance(instance, Authenticated) and isinstance(auth := instance.auth, OAuth2)):
        return
    settings = instance.oauth() or auth
    missing = [] if instance.discovers_oauth() else settings.missing()
    if instance.secret and settings.signs_with_key():
        try:
            account = SigningKey.read(instance.secret.get_secret_value()).account
        except SabarError as error:
            raise InvalidFields([field_problem("secret", (), str(error))]) from None
        if settings.grant == "jwt_bearer" and not (account or settings.client_id):
            missing.append("client_id")
    if missing:
        message = f"the grant '{settings.grant}' needs it"
        problems = [field_problem(f"auth.{n}", ("body", "auth", n), message) for n in missing]
        raise InvalidFields(problems)


def _check_storable(values: Mapping[str, Json]) -> None:
    for name, value in values.items():
        try:
            bson.encode({name: value})
        except (BSONError, OverflowError, ValueError):
            message = "holds a number that is too large, or text that cannot be stored"
            raise InvalidFields([field_problem(name, ("body", name), message)]) from None


def _unused_fields(provider: str, kind: Kind, given: Mapping[str, Json]) -> dict[str, Json]:
    """The first release took every common field for each of its providers, with a warning."""
    names = given.keys() & (COMMON_FIELDS - kind.model_fields.keys())
    if provider not in RELEASED_PROVIDERS or not names:
        return {}
    try:
        unused = ConnectionChange.model_validate({name: given[name] for name in names})
    except ValidationError as error:
        problems = [_worded(provider, each, Scrubber([])) for each in error.errors()]
        raise InvalidFields(problems) from None
    unused.check_fit(provider)
    return unused.model_dump(include=names)


def _addresses(value: object, path: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    if isinstance(value, AddressText):
        yield "/".join(path), str(value)
    elif isinstance(value, BaseModel | Mapping):
        for key, each in dict(value).items():
            yield from _addresses(each, (*path, str(key)))
    elif isinstance(value, list | tuple | set | frozenset):
        for index, each in enumerate(sorted(value, key=str) if _is_set(value) else value):
            yield from _addresses(each, (*path, str(index)))


def _is_set(value: object) -> bool:
    return isinstance(value, set | frozenset)


def _worded(provider: str, error: Mapping[str, Any], scrubber: Scrubber) -> Problem:
    place = error["loc"]
    field = str(place[0]) if place else None
    if field == "auth" and len(place) > 1 and place[1] in _AUTH_TAGS:
        place = (field, *place[2:])  # pydantic names the union's member, which is no key.
        field = ".".join(map(str, place[:2]))
    if field and error["type"] == "missing" and len(place) == 1:
        return _missing(provider, field)
    is_sentence = error["type"] == WRONG_FOR_KIND and field in COMMON_FIELDS
    return field_problem(
        field, () if is_sentence else ("body", *place), scrubber.scrub(message_of(error))
    )


def _missing(provider: str, field: str) -> Problem:
    usual = f"a connection to {provider} needs `{field}`"
    if field == "base_url":
        usual = f"a connection to {provider} needs an address (API: `base_url`)"
    return field_problem(
        field, ("body",), installed_kinds()[provider].when_missing.get(field, usual)
    )


def field_problem(field: str | None, place: tuple[object, ...], message: str) -> Problem:
    return {"type": "value_error", "field": field, "loc": place, "msg": message}
