"""The layout of a connection's stored document.

The common fields and `secret` lie at its top level, as in format 1. A kind's other fields lie
under `fields`, its other secrets under `secrets`, and its other addresses under `addresses`.
"""

from collections.abc import Mapping
from contextlib import suppress

from sabar.contracts.base import Json
from sabar.contracts.connections import Connection, OAuthState
from sabar.runtime.connections.kinds import (
    COMMON_FIELDS,
    installed_kinds,
    not_installed,
    secret_fields,
)
from sabar.runtime.connections.validation import instantiate, with_optional_secrets
from sabar.runtime.security.secret_files import referred_to
from sabar.runtime.storage.database import Document
from sabar.sdk import Authenticated, ChannelKind, ConnectionKind, OAuth2
from sabar.sdk.auth import AUTH_TYPES

HAS_SECRETS: Document = {"$or": [{"secret": {"$type": "string"}}, {"secrets": {"$type": "object"}}]}
"""A query for the connections that may have a secret."""
CONFIRMED = "confirmed"
"""True while no editor has set an address or a secret since an owner set or confirmed them all."""
_COMMON_VALUES = tuple(name for name in Connection.model_fields if name in COMMON_FIELDS)
_SIGN_IN = ("auth/authorize_url", "auth/token_url", "auth/issuer")
"""No call goes to these addresses, so that no workflow can send a token there."""
_WITH_AUTH = "+auth"
"""Ends the stored provider of a connection that has `auth`, or a secret in a mounted file.

A release without `auth` would send its secret as a bearer token. It takes this for a kind that it
lacks, and leaves the call to another replica.
"""
_MAY_BE_UNUSED = ("username", "auth_header", "api", "host_key", "sender")
"""The first release's providers accept these even where they have no effect."""


def provider_of(document: Document) -> str:
    return str(document["provider"]).removesuffix(_WITH_AUTH)


def stored_provider(provider: str, values: Mapping[str, Json], *, mounts: bool) -> str:
    instance = _without_secrets(provider, values)
    has_auth = isinstance(instance, Authenticated) and isinstance(instance.auth, AUTH_TYPES)
    return provider + _WITH_AUTH if has_auth or mounts else provider


def oauth_of(provider: str, values: Mapping[str, Json]) -> OAuth2 | None:
    return _oauth(_without_secrets(provider, values))


def is_per_user(values: Mapping[str, Json]) -> bool:
    """For a connection that uses OAuth. Any kind can have a field of this name."""
    return values.get("per_user") is True


def sealed_secrets(document: Mapping[str, Json]) -> dict[str, str]:
    """The secrets that are set, by name: each encrypted, or a reference to a file."""
    found = {"secret": document.get("secret"), **(document.get("secrets") or {})}
    return {name: sealed for name, sealed in found.items() if sealed}


def secret_path(name: str) -> str:
    return name if name == "secret" else f"secrets.{name}"


def secret_owner(connection_id: str, name: str) -> str:
    """What a secret is bound to, so that it opens in no other connection and no other field."""
    return connection_id if name == "secret" else f"{connection_id}/{name}"


def value_path(name: str) -> str:
    return name if name in COMMON_FIELDS else f"fields.{name}"


def values_of(document: Document) -> dict[str, Json]:
    """The fields that are not secret."""
    return {**document.get("fields", {}), **{name: document.get(name) for name in _COMMON_VALUES}}


def addresses_of(document: Document) -> dict[str, str]:
    """By their path in the fields."""
    first = {"base_url": document["base_url"]} if document.get("base_url") else {}
    return first | dict(document.get("addresses", ()))


def new_document(values: Mapping[str, Json], sealed: Mapping[str, str]) -> Document:
    document = {name: values.get(name) for name in _COMMON_VALUES} | {
        "secret": sealed.get("secret")
    }
    fields = {name: value for name, value in values.items() if name not in COMMON_FIELDS}
    secrets = {name: value for name, value in sealed.items() if name != "secret"}
    return document | {
        key: part for key, part in (("fields", fields), ("secrets", secrets)) if part
    }


def stored_addresses(addresses: Mapping[str, str]) -> list[list[str]]:
    """As pairs, since a path may hold a sign that no MongoDB key can."""
    return [[path, address] for path, address in addresses.items() if path != "base_url"]


def shown(document: Document) -> Connection:
    """What may be shown. It needs no kind, so a connection lists without its plug-in."""
    secrets, addresses = sealed_secrets(document), addresses_of(document)
    instance = _without_secrets(provider_of(document), values_of(document))
    oauth = _oauth_state(_oauth(instance), addresses)
    if oauth and is_per_user(values_of(document)):
        oauth = oauth.model_copy(update={"state": "per_user"})
    # A plug-in that gets tokens by itself must still reach its token address.
    not_others = ("base_url", *_SIGN_IN) if oauth else ("base_url",)
    others = [url for path, url in addresses.items() if path not in not_others]
    with suppress(Exception):
        others += instance.vendor_addresses() if instance else ()
    return Connection.model_validate(
        values_of(document)
        | {
            "name": document["name"],
            "provider": provider_of(document),
            "oauth": oauth,
            "address": " ".join(addresses.values()) or None,
            "other_addresses": others,
            "has_secret": bool(secrets),
            "secrets": tuple(secrets),
            "secret_files": {
                name: path for name, each in secrets.items() if (path := referred_to(each))
            },
            # A later release may have added a right.
            "allowance": {
                right: document.get("allowance", {}).get(right, False)
                for right in ("private", "http")
            },
            "warnings": _warnings(document, instance),
            "vouches_for_people": _vouches(document),
        }
    )


def unconfirmed_warning(name: str) -> str:
    return (
        f"An editor set up '{name}', so people who write through it cannot act as members or use "
        "their own accounts. An owner can confirm it under Connections"
    )


def _vouches(document: Document) -> bool | None:
    kind = installed_kinds().get(provider_of(document))
    return document.get(CONFIRMED, False) if kind and kind.names_people else None


def _without_secrets(provider: str, values: Mapping[str, Json]) -> ConnectionKind | None:
    """The kind's instance. A faulty connection or plug-in gives its error when it is used."""
    with suppress(Exception):
        kind = installed_kinds()[provider]
        own = {name: value for name, value in values.items() if name in kind.model_fields}
        return instantiate(provider, with_optional_secrets(kind), own)
    return None


def _oauth(instance: ConnectionKind | None) -> OAuth2 | None:
    with suppress(Exception):
        # An earlier plug-in may have a method of that name for a purpose of its own.
        if instance and isinstance(settings := instance.oauth(), OAuth2):
            return settings
    return None


def _oauth_state(settings: OAuth2 | None, addresses: Mapping[str, str]) -> OAuthState | None:
    """As it is before any grant."""
    if settings is None:
        return None
    return OAuthState(
        grant=settings.grant,
        state="not_connected" if settings.grant == "authorization_code" else "automatic",
        addresses=tuple(url for path, url in addresses.items() if path in _SIGN_IN),
    )


def _warnings(document: Document, instance: ConnectionKind | None) -> list[str]:
    provider, values = provider_of(document), values_of(document)
    if (kind := installed_kinds().get(provider)) is None:
        return [str(not_installed(document["name"], provider))]
    found = [
        f"`{name}` has no effect on a connection to {provider}"
        for name in _MAY_BE_UNUSED
        if values[name] and name not in kind.model_fields
    ]
    secrets = sealed_secrets(document)
    found += [
        f"`{name}` is not set, so the connection cannot be used until it is given"
        for name in secret_fields(kind)
        if kind.model_fields[name].is_required() and name not in secrets
    ]
    # Most signing connections serve a webhook, and need no confirming.
    if issubclass(kind, ChannelKind) and _vouches(document) is False:
        found.append(unconfirmed_warning(document["name"]))
    # One faulty connection or plug-in must not hide the list. Using it gives the error.
    with suppress(Exception):
        found += instance.warnings() if instance else ()
    return found
