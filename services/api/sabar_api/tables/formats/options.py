"""The options that say how to read a file, and the errors that ask for one."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from sabar.contracts.base import Json, UserInput
from sabar.contracts.failures import SabarError

Format = Literal["csv", "xlsx", "jsonl"]


class ReadingOptions(UserInput):
    sheet: str | None = None
    """Needed if a workbook has several."""
    header_row: int | None = Field(None, ge=1)
    """The row that names the columns, counted from 1."""
    separator: Literal["comma", "semicolon", "tab", "pipe", "none"] | None = None
    decimal: Literal["point", "comma"] | None = None
    dates: Literal["dmy", "mdy"] | None = None
    """Whether the day or the month comes first."""
    encoding: str | None = Field(None, max_length=40)
    """By default UTF-8, or else Windows-1252. A byte-order mark goes before it."""
    text: list[str] = Field(default_factory=list)
    """Columns to keep as they are written, with no numbers, dates or JSON read in them."""


class AmbiguousCell(SabarError):
    """A cell has two meanings, and the option of this name chooses between them."""

    def __init__(self, message: str, text: str, option: str, meanings: Mapping[str, Json]) -> None:
        super().__init__("ambiguous", message)
        self.text, self.option, self.meanings = text, option, meanings


def unreadable(message: str) -> SabarError:
    return SabarError("unreadable", message)


def ambiguous(message: str) -> SabarError:
    """Make the error for a file with two readings. The message names the option to set."""
    return SabarError("ambiguous", message)
