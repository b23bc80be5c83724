from typing import Annotated

from sabar.blocks.base import ActionBlock, ActionContext, Effect
from sabar.blocks.sandboxed import Function
from sabar.blocks.settings import Fixed
from sabar.contracts.base import Json
from sabar.contracts.sandbox import Program
from sabar.contracts.subjects import Queue
from sabar.contracts.values import Output


class Code(ActionBlock):
    """Runs Python in the sandbox. The output is what its `main` returns."""

    queue = Queue.SANDBOX

    code: Function
    """Defines `main(input)`. It takes no placeholder: values come through `input`."""
    input: Json = "{input}"
    """What `main` is given."""
    workspace: Annotated[bool, Fixed()] = False
    """Starts among the files of the run or conversation, and not in an empty folder."""

    def usual_effect(self) -> Effect:
        return "read"

    async def run(self, world: ActionContext) -> Output:
        program = Program(
            kind="function", code=self.code, argument=self.input, workspace=self.workspace
        )
        return (await world.sandbox.run(program)).as_value()
