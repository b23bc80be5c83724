"""Print text and tables, without control characters that could drive the terminal."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated

import typer
from rich.cells import cell_len

from sabar.contracts.base import Json

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def show(text: str = "", end: str = "\n") -> None:
    print(_CONTROL.sub("", text), end=end, flush=True)


def show_error(text: str) -> None:
    print(_CONTROL.sub("", text), file=sys.stderr, flush=True)


def show_json(value: Json) -> None:
    print(json.dumps(value, indent=2), flush=True)


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [header, *(["-" if cell is None else str(cell) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        )
        show("  ".join(padded).rstrip())


def one_line(value: Json, width: int = 160) -> str:
    """Shorten a value to one line of at most `width` characters."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    line = " ".join(text[: width * 2].split())
    return line if len(line) <= width else f"{line[:width]}…"
