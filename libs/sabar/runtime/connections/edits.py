"""What an edit of a connection means for its secrets, its addresses and its grants."""

from collections.abc import Mapping

from sabar.contracts.base import Json
from sabar.contracts.connections import Allowance
from sabar.runtime.connections import documents
from sabar.runtime.connections.kinds import Kind, is_marked
from sabar.runtime.connections.validation import ValidFields
from sabar.runtime.storage.database import Document
from sabar.sdk import Address, BoundToAddress, OAuth2


def granted_to(settings: OAuth2 | None) -> object:
    """Who was given a grant, and for what. The other settings say only how to ask."""
    manners = {"client_auth", "token_format", "key_id", "scopes"}
    return settings and (settings.model_dump(exclude=manners), set(settings.scopes))


def names_every_address(given: Mapping[str, Json], addresses: Mapping[str, str]) -> bool:
    return bool(addresses) and all(path.split("/")[0] in given for path in addresses)


def chosen_addresses(kind: Kind, addresses: Mapping[str, str]) -> set[str]:
    """The fields that hold an address other than the kind's own."""
    defaults = {name: info.default for name, info in kind.model_fields.items()}
    return {path.split("/")[0] for path, url in addresses.items() if url != defaults.get(path)}


def with_reset(changes: Document, kind: Kind, valid: ValidFields) -> Document:
    """The changes, after dropping all that was given for, or learnt at, the old addresses."""
    reset: Document = {"secret": None, "secrets": {}, "allowance": Allowance().model_dump()}
    reset |= {"host_key": None, "models.observed": {}, "models.lacking": {}}
    for name, info in kind.model_fields.items():
        if is_marked(info, Address):
            reset[documents.value_path(name)] = valid.values[name]
        elif is_marked(info, BoundToAddress):
            reset[documents.value_path(name)] = None
    for path, value in changes.items():
        # `secrets` is replaced whole, so that one that was set meanwhile goes too.
        if path.startswith("secrets."):
            reset["secrets"][path.removeprefix("secrets.")] = value
        else:
            reset[path] = value
    return reset
