"""The `sheets` block."""

import asyncio
import random
from typing import Annotated, Literal

from pydantic import Field

from sabar.integrations.google.block import GoogleBlock, Names, file_id
from sabar.integrations.google.sheets import new_rows, records, writing
from sabar.integrations.google.sheets.records import MAX_KEY_COLUMNS, Moved
from sabar.integrations.google.sheets.tab import Place, Tab
from sabar.sdk import (
    ActionContext,
    Batch,
    Fixed,
    Json,
    Output,
    PollContext,
    SabarError,
    Text,
    UsedBy,
)

_TRIES = 7
_READING = UsedBy(("read", "find"))
_UPDATE = UsedBy(("update",))


class Sheets(GoogleBlock):
    """Reads, finds, appends or updates rows of a Google spreadsheet, as records by their header."""

    product = "Sheets"
    reads = ("read", "find")

    operation: Annotated[Literal["read", "find", "append", "update"], Fixed()] = "read"
    """`update` changes the row that has the record's `key`."""
    spreadsheet: Text
    """Its link or its id."""
    tab: Text | None = None
    """The tab's name. By default the one in the link, or else the first."""
    header_row: Annotated[int, Field(ge=1, le=1000)] | None = None
    """The row that names the columns. By default it is found, even under a title."""
    where: Annotated[
        Annotated[dict[Text, Json], Field(max_length=MAX_KEY_COLUMNS)] | None,
        UsedBy(("find",), ("find",)),
    ] = None
    """By column, the value that a row must have. Letter case and outer spaces are ignored."""
    values: Annotated[
        dict[Text, Json] | list[dict[Text, Json]] | None,
        UsedBy(("append", "update"), ("append", "update")),
    ] = None
    """By column, the values to write, or a list of such records. Text never becomes a formula."""
    key: Annotated[Names, UsedBy(("read", "find", "append", "update"), ("update",))] = Field(
        default_factory=list
    )
    """The columns that tell rows apart. With a key, `append` skips a row that is already there."""
    if_missing: Annotated[Literal["fail", "append", "skip"], _UPDATE] = "fail"
    """What to do if no row has the key."""
    if_several: Annotated[Literal["fail", "first", "all"], _UPDATE] = "fail"
    """Which rows to change if several have the key."""
    limit: Annotated[int, Field(ge=1, le=10_000), _READING] = 1000
    """The most rows to give. The output's `more` says if there are others."""
    page: Annotated[Text, _READING] = ""
    """The `next_page` of an earlier output, which is the number of the row to start at."""

    async def run(self, world: ActionContext) -> Output:
        given = [self.values] if isinstance(self.values, dict) else self.values or []
        self._check(given)
        names = {*self.key, *(self.where or ()), *(given[0] if given else ())}
        api = self.api(world, file_id(self.spreadsheet))
        place = Place(api, self.spreadsheet, self.tab, self.header_row, names)
        for tries in range(_TRIES - 1):
            try:
                return await self._try(place, given)
            except Moved:
                await asyncio.sleep(random.uniform(0, 0.05 * 2**tries))
        return await self._try(place, given)

    def watched(self, changes: bool) -> Json:
        if not (self.key or changes):
            raise ValueError(
                "without a `key`, a new row cannot be told from an edited one. "
                "Name the columns that tell rows apart, or set `changes`"
            )
        return [self.spreadsheet.strip(), self.tab, self.header_row, self.key, self.where]

    async def watch(self, cursor: Json, context: PollContext, changes: bool) -> Batch:
        # The first tab is another one once the tabs are reordered, and all its rows would be new.
        link = f"#gid={cursor['tab']}" if cursor else self.spreadsheet
        api, where = self.api(context, file_id(self.spreadsheet)), self.where or {}
        place = Place(api, link, self.tab, self.header_row, {*self.key, *where})
        return await new_rows.poll(place, self.key, where, cursor, context, changes=changes)

    def _check(self, given: list[dict[str, Json]]) -> None:
        if len(given) > writing.MAX_ROWS:
            raise writing.too_many_rows()
        if self.operation == "update" and not self.key:
            raise SabarError("invalid_setting", "An update needs a `key`, to find its row")
        if len(self.key) > MAX_KEY_COLUMNS:
            raise SabarError("limit_exceeded", f"A key has at most {MAX_KEY_COLUMNS} columns")
        if self.page and not (self.page.isdecimal() and len(self.page) < 10):
            raise SabarError("invalid_setting", "The page to start at is the number of a row")

    async def _try(self, place: Place, given: list[dict[str, Json]]) -> Output:
        tab, start = await Tab.open(place), int(self.page or 1) - 1
        if self.operation in self.reads and not tab.header.names:
            found = await records.read(tab, start, self.limit, ())
        elif self.operation == "read":
            found = await records.read(tab, start, self.limit, self.key)
        elif self.operation == "find":
            found = await records.find(tab, self.where or {}, start, self.limit, self.key)
        elif self.operation == "append":
            found = await writing.write(
                tab, given, writing.Policy(self.key, "append", "skip", "fail")
            )
        else:
            policy = writing.Policy(self.key, self.if_missing, "update", self.if_several)
            found = await writing.write(tab, given, policy)
        return await asyncio.to_thread(Output.of, found)
