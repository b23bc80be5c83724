"""Settings and a base class shared by the blocks that run code in the sandbox."""

import ast
import warnings
from functools import lru_cache
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from sabar.blocks.context import ActionContext
from sabar.blocks.settings import Editor, Source
from sabar.blocks.tools import ServedTool
from sabar.contracts.base import Json
from sabar.contracts.sandbox import Program
from sabar.contracts.subjects import Queue
from sabar.contracts.tools import Effect, Offer
from sabar.contracts.values import Output

MOST_CODE_CHARS = 100_000

_WHERE = (
    "The current folder, /workspace, holds the user's files and is kept between calls. Files "
    "that you write there are given to the user. There is no network."
)


@lru_cache(maxsize=128)
def defines_main(code: str) -> str:
    """Check that the code defines `main`, by parsing it. None of it is run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
    except SyntaxError as error:
        raise ValueError(
            f"line {error.lineno or 1} of the code is not Python: {error.msg}"
        ) from None
    except (RecursionError, MemoryError):
        raise ValueError("the code is nested too deeply") from None
    if not any(isinstance(each, ast.FunctionDef) and each.name == "main" for each in tree.body):
        raise ValueError("the code must hold `def main(input):`, which returns the result")
    return code


Function = Annotated[
    str, Field(max_length=MOST_CODE_CHARS), AfterValidator(defines_main), Source(), Editor("python")
]
"""Python that defines `main`."""


class WorkspaceTool(ServedTool):
    """Runs what the model writes, among the files of the run or conversation."""

    language: ClassVar[Literal["script", "shell"]]
    argument: ClassVar[str]
    guide: ClassVar[str]

    effect: Effect = "read"

    def offer(self) -> Offer:
        text = {"type": "string", "description": f"{self.guide} {_WHERE}"}
        return self.offering({"properties": {self.argument: text}, "required": [self.argument]})

    def served_by(self) -> Queue:
        return Queue.SANDBOX

    async def call(self, world: ActionContext, name: str, arguments: Json) -> Output:
        program = Program(kind=self.language, code=arguments[self.argument], workspace=True)
        return (await world.sandbox.run(program)).as_transcript(self.max_result_chars)
