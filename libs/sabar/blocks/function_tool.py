from typing import Annotated

from pydantic import Field

from sabar.blocks.context import ActionContext
from sabar.blocks.sandboxed import Function
from sabar.blocks.settings import Source
from sabar.blocks.tools import Parameters, ServedTool
from sabar.contracts.base import Json
from sabar.contracts.sandbox import Program
from sabar.contracts.subjects import Queue
from sabar.contracts.tools import Offer
from sabar.contracts.values import Output


class FunctionTool(ServedTool):
    """A function of your own: Python in the sandbox, or else answered by the API's caller."""

    parameters: Parameters = Field(default_factory=dict)
    """A JSON Schema of the arguments that the model fills in."""
    code: Annotated[Function | None, Source()] = None
    """Defines `main(args)`. Without it, the run waits until the API's caller posts the result."""
    workspace: bool = False
    """The code starts among the files of the run or conversation, and not in an empty folder."""

    def offer(self) -> Offer:
        return self.offering(self.parameters)

    def served_by(self) -> Queue | None:
        return Queue.SANDBOX if self.code else None

    async def call(self, world: ActionContext, name: str, arguments: Json) -> Output:
        assert self.code
        program = Program(
            kind="function", code=self.code, argument=arguments, workspace=self.workspace
        )
        return (await world.sandbox.run(program)).as_value()
