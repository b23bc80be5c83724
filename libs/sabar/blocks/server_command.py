from dataclasses import asdict
from typing import Annotated

from pydantic import Field

from sabar.blocks.base import ActionBlock, ActionContext
from sabar.blocks.settings import ConnectionOf, Editor, Fixed, Templated, Text
from sabar.blocks.shell_words import bound
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import MB
from sabar.contracts.values import Output

# Linux hands a shell at most 128 KiB as one argument.
_LONGEST_COMMAND = 100_000
_QUOTED_CHARS = 1500


class ServerCommand(ActionBlock):
    """Runs a command on a server, over SSH."""

    connection: Annotated[str, Field(min_length=1), ConnectionOf(("ssh",))]
    """An `ssh` connection."""
    command: Annotated[str, Field(min_length=1), Templated(compose=bound), Editor("shell")]
    """For a POSIX shell. A placeholder's value stays within one argument, in quotes or not."""
    stdin: Annotated[Text, Editor()] = ""
    """What the command reads."""
    allow_exit: list[Annotated[int, Field(ge=0, le=255)]] = Field(default_factory=list)
    """Exit codes besides 0 that are not a failure."""
    max_output_bytes: Annotated[int, Field(ge=1, le=MB), Fixed()] = 256 * 1024
    """Kept of each of its two outputs. The rest is dropped, and the command goes on."""

    async def run(self, world: ActionContext) -> Output:
        if len(self.command.encode()) > _LONGEST_COMMAND:
            message = f"The command is over {_LONGEST_COMMAND:,} bytes. Pass long values in `stdin`"
            raise SabarError("too_large", message)
        result = await world.ssh(self.connection, self.command, self.stdin, self.max_output_bytes)
        if result.exit_code not in (0, *self.allow_exit):
            ends = (text.strip()[-_QUOTED_CHARS:] for text in (result.stderr, result.stdout))
            lines = (f"The command exited with code {result.exit_code}", *filter(None, ends))
            raise SabarError("exit_code", "\n".join(lines))
        return Output.of(asdict(result))
