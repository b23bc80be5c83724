from typing import Annotated

from pydantic import BeforeValidator, Field

from sabar.blocks.base import InlineBlock, InlineContext, Outcome
from sabar.blocks.settings import Condition, NamesPorts, Port
from sabar.contracts.base import UserInput

_OTHERWISE = "default"


class Case(UserInput):
    port: Port
    when: Condition


def _listed(cases: object) -> object:
    if isinstance(cases, dict):
        return [{"port": port, "when": when} for port, when in cases.items()]
    return cases


class Switch(InlineBlock):
    """Takes the port of the first case that holds, or `default`."""

    steers = True

    cases: Annotated[
        list[Case],
        Field(min_length=1, max_length=200),
        BeforeValidator(_listed, list[Case] | dict[str, str]),
        NamesPorts("port"),
    ]
    """A list of `{port, when}`, or a map from port to condition."""

    def ports(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*(case.port for case in self.cases), _OTHERWISE)))

    def conditions(self) -> dict[tuple[str, ...], str]:
        return {("cases", str(index), "when"): case.when for index, case in enumerate(self.cases)}

    def evaluate(self, scene: InlineContext) -> Outcome:
        holding = (case.port for case in self.cases if scene.holds(case.when))
        return Outcome(ports=(next(holding, _OTHERWISE),))
