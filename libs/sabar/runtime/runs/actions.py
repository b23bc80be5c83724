"""Building the block that a command names."""

from pydantic import ValidationError

from sabar.blocks.base import Block, Catalog
from sabar.contracts.failures import SabarError, invalid_settings
from sabar.contracts.messages import Action


def block_of(action: Action, catalog: Catalog, *kinds: type[Block]) -> Block:
    kind = catalog.get(action.type)
    if kind is None or not issubclass(kind, kinds):
        message = f"The block '{action.type}' is not installed on the service that must run it"
        raise SabarError("unknown_block", message)
    try:
        return kind.model_validate(action.settings)
    except ValidationError as error:
        raise invalid_settings(error) from None
