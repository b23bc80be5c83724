"""A program to run in the sandbox, and its result."""

import hashlib
from typing import Literal

from sabar.contracts.base import Contract, Json
from sabar.contracts.failures import SabarError
from sabar.contracts.values import FileRef, Output

WRITING_SECONDS = 180
"""For one answer of the model that writes a transformation."""
TRIAL_SECONDS = 20
"""For one run of its code on the sample."""
TRIAL_WAIT_SECONDS = 90
"""Likewise, with the wait for a free sandbox."""
MOST_TRIALS = 3

_QUOTED_CHARS = 3000


class Program(Contract):
    kind: Literal["script", "function", "shell"]
    """Python from top to bottom, Python whose `main` is called with `argument`, or Bash."""
    code: str
    argument: Json = None
    workspace: bool = False
    """It starts in the files of its run or conversation, and not in an empty folder."""


class ProgramResult(Contract):
    """The result of a program in the sandbox."""

    status: int
    printed: str
    """Standard output and error, in the order written."""
    value: Json = None
    """What `main` returned."""
    files: tuple[FileRef, ...] = ()
    notes: tuple[str, ...] = ()
    """About files that could not be given to it, kept or listed."""

    def as_value(self) -> Output:
        """Return a step's output: what `main` returned or else printed. Raise if it failed."""
        if self.status:
            message = f"The code ended with status {self.status}:\n{tail(self.printed)}"
            raise SabarError("code_failed", "\n".join((message, *self.notes)))
        output = Output.of(self.printed.rstrip("\n") if self.value is None else self.value)
        return output.model_copy(update={"files": self.files})

    def as_transcript(self, room: int) -> Output:
        """Return a tool's output, with how it ended within the first `room` characters."""
        remarks = [f"Exit status {self.status}"] if self.status else []
        lines = [f"[{remark}]" for remark in (*remarks, *self.notes)]
        if self.status and len(self.printed) > room:
            lines += ["[It ended with]", tail(self.printed), "[In full]"]
        text = "\n".join((*lines, self.printed.rstrip("\n"))).rstrip("\n")
        return Output(raw=text or "[Done. Nothing was printed]", files=self.files)


def tail(printed: str) -> str:
    printed = printed.rstrip()
    return printed if len(printed) <= _QUOTED_CHARS else f"…{printed[-_QUOTED_CHARS:]}"


def prompt_digest(prompt: str) -> str:
    """Hash a prompt, whatever its line breaks. The prefix keeps YAML from reading a number."""
    return "sha256-" + hashlib.sha256(" ".join(prompt.split()).encode()).hexdigest()[:16]


# Names from earlier releases.
Ran = ProgramResult
