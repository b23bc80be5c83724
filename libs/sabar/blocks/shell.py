from typing import Annotated

from pydantic import Field

from sabar.blocks.sandboxed import WorkspaceTool
from sabar.blocks.settings import Editor


class Shell(WorkspaceTool):
    """Lets an agent run Bash commands in the sandbox."""

    language = "shell"
    argument = "command"
    guide = "Bash, in a new shell each time. You get what it prints."

    description: Annotated[str, Field(min_length=1), Editor()] = (
        "Run a shell command to list, read, search or change files."
    )
    """Tells the model when to call the tool."""
