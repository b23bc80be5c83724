"""The workflow file format. A node's own settings are its block's to judge."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, Field, WithJsonSchema

from sabar.contracts.base import Duration, Json, Name, UserInput

DEFAULT_PORT = "out"
ERROR_PORT = "error"

_IDS_SCHEMA = {"type": ["string", "array"], "items": {"type": "string"}}


def _listed(value: object) -> object:
    if value is None:
        return []
    # YAML reads the id `1` as a number where it is a value, though as text where it is a key.
    items = value if isinstance(value, list) else [value]
    return [str(item) if type(item) is int else item for item in items]


def _by_port(value: object) -> object:
    return value if isinstance(value, dict) else {DEFAULT_PORT: value}


def _lowered(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _counted(value: object) -> object:
    return {"times": value} if type(value) is int else value


NodeId = Annotated[str, Field(min_length=1, max_length=100, pattern=r"^[^\x00-\x1f]*$")]
NodeIds = Annotated[list[str], BeforeValidator(_listed), WithJsonSchema(_IDS_SCHEMA)]
DataLinks = Annotated[
    dict[str, NodeIds],
    BeforeValidator(_by_port),
    WithJsonSchema(
        {"anyOf": [_IDS_SCHEMA, {"type": "object", "additionalProperties": _IDS_SCHEMA}]}
    ),
]


class Retry(UserInput):
    times: int = Field(ge=0, le=100)
    """Further tries after the first."""
    delay: Duration = 1
    """The first wait. It doubles each time."""
    max_delay: Duration = 60


class Position(UserInput):
    x: float
    y: float


def _named(value: object) -> object:
    if isinstance(value, list) and len(value) == 2:
        return {"x": value[0], "y": value[1]}
    return value


class Node(UserInput):
    model_config = ConfigDict(extra="allow")

    type: Annotated[str, BeforeValidator(_lowered)]
    next: DataLinks = Field(default_factory=dict)
    """Data links: an id, a list of ids, or a map from output port to either."""
    uses: dict[str, NodeIds] = Field(default_factory=dict)
    """Resource links, by input."""
    label: str | None = None
    position: (
        Annotated[Position, BeforeValidator(_named, Position | tuple[float, float])] | None
    ) = None
    retry: Annotated[Retry, BeforeValidator(_counted, int | Retry)] | None = None
    timeout: Annotated[Duration, Field(gt=0)] | None = None
    on_error: Annotated[Literal["fail", "continue", "branch"], BeforeValidator(_lowered)] = "fail"

    @property
    def settings(self) -> dict[str, Json]:
        return self.model_extra or {}


class Workflow(UserInput):
    format: Literal[1]
    name: Name
    description: str | None = None
    nodes: dict[NodeId, Node]


def workflow_key(name: str, generation: int) -> str:
    """Tells a workflow apart from the deleted ones that had its name.

    The first workflow under a name is of generation 0, and each later one of the next.
    """
    return f"{name}#{generation}" if generation else name
