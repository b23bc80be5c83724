"""Base classes of the evaluation blocks: the trigger that reads a table, and the scoring step."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, ClassVar, Self

from pydantic import BeforeValidator, Field, model_validator

from sabar.blocks import judges
from sabar.blocks.base import Input, StepBlock, TriggerBlock
from sabar.blocks.metrics import Metric
from sabar.blocks.settings import Condition, Source
from sabar.contracts.approvals import listed
from sabar.contracts.base import Json, Name
from sabar.contracts.tables import LONGEST_COLUMN_NAME

Column = Annotated[str, Field(min_length=1, max_length=LONGEST_COLUMN_NAME)]


class TableTrigger(TriggerBlock):
    """Starts a run for each row of a data table. Writes are simulated, but for `really_run`."""

    table: Name
    """The data table whose rows it runs on."""
    filter: Condition | None = None
    """Only rows for which this holds, and that have the cells that it needs, are run."""
    concurrency: Annotated[int, Field(ge=1, le=200)] = 5
    """Rows in progress at once."""
    input: Column | list[Column] | None = None
    """The column or columns that `{input}` is. By default, all but expected ones and outputs."""
    results: Annotated[dict[str, Json], Source()] = Field(default_factory=dict)
    """By node: what it returns in place of running. It may hold placeholders."""
    really_run: Annotated[tuple[str, ...], BeforeValidator(listed, str | list[str])] = ()
    """The nodes whose writes do happen."""

    def conditions(self) -> dict[tuple[str, ...], str]:
        return {("filter",): self.filter} if self.filter else {}


def _as_list(metrics: object) -> object:
    if isinstance(metrics, dict) and all(isinstance(each, dict) for each in metrics.values()):
        return [{"name": name} | metric for name, metric in metrics.items()]
    return metrics


class ScoringBlock(StepBlock):
    """Scores a run of an evaluation. Each metric that a model judges gets a pass of its own."""

    inputs: ClassVar[Mapping[str, Input]] = {"model": Input("model")}
    steers = True

    metrics: Annotated[
        list[Metric],
        Field(max_length=20),
        BeforeValidator(_as_list, list[Metric] | dict[str, Metric]),
    ] = Field(default_factory=list)
    """A list, or a map from each metric's name to its settings."""
    outputs: Annotated[dict[Column, Json], Field(max_length=20)] = Field(default_factory=dict)
    """By column: what to write to the table's row. An absent value blanks its cell."""

    @model_validator(mode="after")
    def _is_known_before_a_run(self) -> Self:
        maps = isinstance(self.metrics, list) and isinstance(self.outputs, dict)
        if not (maps and all(isinstance(each, Metric) for each in self.metrics)):
            raise ValueError("placeholders may stand in a metric's values and an output, only")
        for name, count in Counter(each.label for each in self.metrics).items():
            if count > 1:
                raise ValueError(f"two metrics are named '{name}': give each a `name`")
        return self

    def conditions(self) -> dict[tuple[str, ...], str]:
        return {
            ("metrics", str(index), "expression"): metric.expression
            for index, metric in enumerate(self.metrics)
            if metric.expression
        }

    def most_model_calls(self) -> int:
        return 3

    def answer_schema(self) -> dict[str, Json]:
        return judges.VERDICT
