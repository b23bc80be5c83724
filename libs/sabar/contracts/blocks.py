"""An installed block, as an editor needs to know it."""

from pydantic import Field

from sabar.contracts.base import Contract, Json


class ResourceInput(Contract):
    kind: str
    least: int
    most: int | None
    """None for any number."""


class PortsWhen(Contract):
    """The ports that a block has in place of its usual ones, for one value of a setting."""

    setting: str
    value: Json
    ports: tuple[str, ...]


class BlockType(Contract):
    type: str
    title: str | None = None
    """What the editor calls it, if the block says."""
    kind: str
    """`trigger`, `agent`, `action` or `flow`; for a resource, the kind of input that it fits."""
    is_resource: bool
    description: str
    package: str
    """The top-level Python package that defines it."""
    ports: tuple[str, ...]
    """With its default settings. A setting marked `x-ports` adds to them."""
    ports_when: tuple[PortsWhen, ...] = ()
    inputs: dict[str, ResourceInput]
    settings_schema: dict[str, Json] = Field(serialization_alias="schema")
    """Its settings. The keywords that begin with `x-` are hints for a form."""
