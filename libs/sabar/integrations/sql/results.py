"""Collect a statement's rows within limits on their number and size."""

import asyncio
import marshal
from collections.abc import Callable, Sequence
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO, Any

from sabar.sdk import Json, Limits, Output, SabarError, as_text

Decoder = Callable[[Any], Json]

_ON_THE_LOOP_BYTES = 64_000
_IN_MEMORY_BYTES = 256 * 1024
_CELL_BYTES = 20
"""What a cell counts for in memory, beyond its text."""


class Rows:
    """Past a limit it fails, or with `truncate` it keeps the first rows and says so.

    A large result waits on disk, so that no transaction waits for memory. Close it afterwards.
    """

    def __init__(
        self, limits: Limits, max_rows: int, truncate: bool, max_chars: int | None = None
    ) -> None:
        self.limits = limits
        self.max_rows = max_rows
        self.truncated = False
        self.affected: int | None = None
        self.insert_id: int | str | None = None
        self.warnings: list[str] = []
        self._truncate = truncate
        self._excess: SabarError | None = None
        # The rest is for what surrounds the rows.
        self._room = min(max_chars or limits.max_value_bytes, limits.max_value_bytes * 9 // 10)
        self._columns: list[str] = []
        self._decoders: Sequence[Decoder] = ()
        self._rows: list[dict[str, Json]] = []
        self._count = self._size = 0
        self._file: IO[bytes] | None = None
        self._batches: list[int] = []
        """The size of each one in the file."""

    @property
    def wanted(self) -> int:
        """How many more rows show whether there are too many."""
        return self.max_rows + 1 - self._count

    @property
    def size(self) -> int:
        """The memory to reserve for `output`."""
        return self._size + self._count * len(self._columns) * _CELL_BYTES

    def start(self, names: Sequence[str], decoders: Sequence[Decoder]) -> None:
        self._columns, self._decoders = _distinct(names), decoders
        self._room -= len(as_text(self._columns))

    async def add(self, batch: Sequence[Sequence[Any]], size: int) -> None:
        """Take rows as the driver gave them, in `size` bytes."""
        if size > _ON_THE_LOOP_BYTES:
            await asyncio.to_thread(self._add, batch)
        else:
            self._add(batch)
        if self._size > _IN_MEMORY_BYTES:
            await asyncio.to_thread(self._set_aside)

    def close(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.close()

    def check(self) -> None:
        """Raise if rows were left out that may not be. Call it before a write is committed."""
        if self._excess and not self._truncate:
            raise self._excess

    def too_large(self) -> SabarError:
        return self.limits.exceeded("max_value_bytes", "The query's result")

    async def output(self) -> Output:
        return await asyncio.to_thread(self._output) if self._file else self._output()

    def _set_aside(self) -> None:
        batch, self._rows = marshal.dumps(self._rows), []
        try:
            self._file = self._file or TemporaryFile()  # noqa: SIM115 (`close` closes it)
            self._file.write(batch)
            self._file.flush()
        except OSError:
            message = "Sabar has no room for this much data at the moment. Try again"
            raise SabarError("unavailable", message, retryable=True) from None
        self._batches.append(len(batch))

    def _output(self) -> Output:
        if file := self._file:
            file.seek(0)
            self._rows = [row for size in self._batches for row in marshal.loads(file.read(size))]
        result: dict[str, Json] = {"row_count": self._count, "truncated": self.truncated}
        if self.truncated:
            result["note"] = (
                "There are more rows than these. Filter, aggregate or select fewer columns"
            )
        extra = {"affected_rows": self.affected, "insert_id": self.insert_id}
        result |= {name: value for name, value in extra.items() if value is not None}
        if self.warnings:
            result["warnings"] = self.warnings
        return Output.of(result | {"columns": self._columns, "rows": self._rows})

    def _add(self, batch: Sequence[Sequence[Any]]) -> None:
        for values in batch:
            if self.truncated:
                return
            if self._count == self.max_rows:
                message = (
                    f"The query gives more than {self.max_rows:,} rows. "
                    "Narrow it, raise `max_rows`, or set `truncate` to keep the first ones"
                )
                self._overflow(SabarError("too_many_rows", message))
                return
            row = {
                name: None if value is None else decode(value)
                for name, decode, value in zip(self._columns, self._decoders, values, strict=True)
            }
            size = len(as_text(row).encode()) + 1
            self._room -= size
            if self._room < 0:
                self._overflow(self.too_large())
                return
            self._rows.append(row)
            self._count, self._size = self._count + 1, self._size + size

    def _overflow(self, error: SabarError) -> None:
        self.truncated, self._excess = True, error


def _distinct(names: Sequence[str]) -> list[str]:
    """The second `id` becomes `id_2`, so that a record loses no column."""
    taken, numbers, distinct = set(names), dict[str, int](), []
    for name in names:
        chosen = name
        if name in numbers:
            while chosen in taken:
                numbers[name] += 1
                chosen = f"{name}_{numbers[name]}"
            taken.add(chosen)
        numbers.setdefault(name, 1)
        distinct.append(chosen)
    return distinct
