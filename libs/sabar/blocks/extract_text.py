from typing import Annotated, ClassVar

from pydantic import Field, PositiveInt

from sabar.blocks.base import ActionBlock, ActionContext, Effect
from sabar.blocks.file_choice import chosen_file
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.values import Output


class ExtractText(ActionBlock):
    """Reads the text of a file: PDF, Word, Excel, PowerPoint, HTML, e-mail, CSV or plain text."""

    default_timeout: ClassVar[float] = 180

    file: Json = None
    """A file, or the name of one of the run's files. By default, the run's only file."""
    max_chars: PositiveInt | None = None
    """Give at most so many characters. The output then says what is left."""
    offset: Annotated[int, Field(ge=0)] = 0
    """How many characters to skip, to read on where `max_chars` stopped."""

    def usual_effect(self) -> Effect:
        return "read"

    async def run(self, world: ActionContext) -> Output:
        file = await chosen_file(world.files, self.file, is_set="file" in self.model_fields_set)
        read = await world.read_text(file.file)
        if read.problem:
            raise SabarError("unreadable", f"'{read.name}' cannot be read. {read.problem}")
        length, notes = len(read.text), list(read.notes)
        if self.offset >= length:
            message = f"`offset` is past the end of '{read.name}', which has {length:,} characters"
            raise SabarError("invalid_setting", message)
        end = min(self.offset + (self.max_chars or length), length)
        text = read.text[self.offset : end]
        if end < length:
            notes.append(f"The text stops after {end:,} of {length:,} characters")
        parsed = {"text": text, "name": read.name, "characters": length, "notes": notes}
        # Notes come first, since a tool's long result is cut at its end.
        raw = "".join(f"[{note}]\n" for note in notes) + text
        return Output(raw=raw, parsed=parsed | {"truncated": end < length})
