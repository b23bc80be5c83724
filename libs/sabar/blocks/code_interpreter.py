from typing import Annotated

from pydantic import Field

from sabar.blocks.sandboxed import WorkspaceTool
from sabar.blocks.settings import Editor


class CodeInterpreter(WorkspaceTool):
    """Lets an agent run Python in the sandbox, with NumPy, pandas and Matplotlib."""

    language = "script"
    argument = "code"
    guide = (
        "A whole Python script: no variable or import lasts from an earlier call. "
        "You get what it prints."
    )

    description: Annotated[str, Field(min_length=1), Editor()] = (
        "Run Python, with NumPy, pandas and Matplotlib, to calculate, analyse files or draw charts."
    )
    """Tells the model when to call the tool."""
