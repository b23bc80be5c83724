"""Building the block that a command names."""

from pydantic import ValidationError

from sabar.blocks.base import Block, Catalog
from sabar.contracts.failures import SabarError, TooNew, invalid_settings
from sabar.contracts.messages import Action


def block_of(action: Action, catalog: Catalog, *kinds: type[Block]) -> Block:
    """Build an action's block. Raises `TooNew` if this replica lacks the block or a setting."""
    kind = catalog.get(action.type)
    message = f"The block '{action.type}' is not installed on the service that must run it"
    if kind is None:
        raise TooNew("unknown_block", message)
    if not issubclass(kind, kinds):
        raise SabarError("unknown_block", message)
    try:
        return kind.model_validate(action.settings)
    except ValidationError as error:
        # Publishing checked the settings' names. Their values may come from placeholders.
        if any(p["type"] == "extra_forbidden" and len(p["loc"]) == 1 for p in error.errors()):
            raise TooNew.in_settings(error) from None
        raise invalid_settings(error) from None
