"""How a data table's cells are stored in MongoDB.

A row holds each cell as JSON text, under its column's key and not its name. So BSON meets none of
a user's keys or integers, a cell is written alone, and renaming a column touches no row.
"""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from pydantic_core import from_json, to_json

from sabar.contracts.limits import Limits
from sabar.contracts.tables import Cells, Row, check_column_names, is_blank
from sabar.runtime.storage.database import Document


def visible_rows(table: Document) -> Document:
    """Give the query for the rows that count as the table's."""
    query = {"generation": table["generation"], "place": {"$lt": table["end"]}}
    return query | ({"batch": {"$nin": table["pending"]}} if table["pending"] else {})


@dataclass(frozen=True)
class Layout:
    """A table's columns, with the key under which each one's cells are stored."""

    keys: Mapping[str, str]
    """By the column's name, in order."""
    era: int = 0
    """Counts renamings and removals. A name that comes back gets a new key, and no old cells."""

    @classmethod
    def of(cls, table: Document) -> "Layout":
        return cls(dict(table["columns"]), table["era"])

    @property
    def fields(self) -> Document:
        return {"columns": list(self.keys.items()), "era": self.era}

    def including(self, names: Iterable[str], limits: Limits) -> "Layout":
        """Add the missing columns. Writers that add the same one at once agree on its key."""
        new = [name for name in dict.fromkeys(names) if name not in self.keys]
        if new and len(self.keys) + len(new) > limits.max_table_columns:
            raise limits.exceeded("max_table_columns", "The table")
        check_column_names(new)
        made = {
            name: hashlib.blake2b(f"{self.era}/{name}".encode(), digest_size=6).hexdigest()
            for name in new
        }
        return Layout({**self.keys, **made}, self.era)

    def packed(self, cells: Cells, limits: Limits, subject: str) -> dict[str, str]:
        """Turn cells into the JSON texts that are stored, by key."""
        texts = {
            self.keys[name]: to_json(cell) for name, cell in cells.items() if not is_blank(cell)
        }
        if sum(map(len, texts.values())) > limits.max_table_row_bytes:
            raise limits.exceeded("max_table_row_bytes", subject)
        return {key: text.decode() for key, text in texts.items()}

    def row(self, stored: Document) -> Row:
        texts = stored["cells"]
        cells = {name: from_json(texts[key]) for name, key in self.keys.items() if key in texts}
        return Row(id=stored["_id"], cells=cells, run=stored.get("run"))
