"""Settings that have changed their name.

A block keeps the former name as an alias, so that stored workflows keep their meaning:
`address: str = Field(validation_alias=AliasChoices("address", "url"))`.
"""

from functools import cache

from pydantic import AliasChoices

from sabar.blocks.base import Block


@cache
def former_names(block: type[Block]) -> dict[str, str]:
    """Map each former name of a block's settings to the current one, which comes first."""
    return {
        str(former): str(info.validation_alias.choices[0])
        for info in block.model_fields.values()
        if isinstance(info.validation_alias, AliasChoices)
        for former in info.validation_alias.choices[1:]
    }
