"""Find the rows of two evaluations that are the same test case."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from sabar.contracts.evaluations import ColumnChange, Evaluation
from sabar.runtime.storage.evaluations import BLANK_CELL_HASH, CELL_HASH_CHARS, RowFigures

Pair = tuple[RowFigures, RowFigures]
Keyed = Sequence[tuple[str, RowFigures]]

_RAN = ("succeeded", "failed")


@dataclass(frozen=True)
class Side:
    """One of the two evaluations that are compared, with its rows."""

    evaluation: Evaluation
    rows: Sequence[RowFigures]

    def keyed(self, columns: Iterable[str]) -> Keyed:
        """Pair each row with the hashes of its cells in these columns."""
        starts = [self.evaluation.columns.index(column) * CELL_HASH_CHARS for column in columns]
        return [
            ("".join(row.marks[at : at + CELL_HASH_CHARS] for at in starts), row)
            for row in self.rows
        ]

    def values_in(self, column: str) -> Counter[str]:
        return Counter(key for key, _ in self.keyed([column]) if key != BLANK_CELL_HASH)

    def columns_absent_from(self, other: "Side") -> list[str]:
        known = {*other.evaluation.columns, *other.evaluation.outputs}
        return [column for column in self.evaluation.columns if column not in known]


class Pairing:
    """Pairs rows whose cells agree in the columns that both sides have, under whatever name.

    So a table may be reordered or imported anew, and a row that was edited is not compared.
    """

    def __init__(self, before: Side, after: Side) -> None:
        self.columns = tuple(_column_changes(before, after))
        shared = {c: c for c in before.evaluation.columns if c in after.evaluation.columns}
        shared |= {c.before: c.after for c in self.columns if c.before and c.after}
        earlier, later = _ran(before, shared), _ran(after, shared.values())
        pairs = list(_by_id(earlier, later)) if shared else []
        # With one column in place of another, the cells that agree may be the mere labels.
        replaced = any(not c.after for c in self.columns) and any(
            not c.before for c in self.columns
        )
        if shared and not replaced:
            pairs += _by_cells(earlier, later, pairs)
        self.pairs = sorted(pairs, key=lambda pair: pair[1].index)
        self.only_before = len(earlier) - len(pairs)
        self.only_after = len(later) - len(pairs)
        in_both = {row.id for _, row in earlier} & {row.id for _, row in later}
        self.edited = len(in_both - {row.id for pair in pairs for row in pair})


def _ran(side: Side, columns: Iterable[str]) -> Keyed:
    return [(key, row) for key, row in side.keyed(columns) if row.status in _RAN]


def _column_changes(before: Side, after: Side) -> Iterator[ColumnChange]:
    """Yield the changed columns. One that is gone was renamed to a new one with its values."""
    gone = {column: before.values_in(column) for column in before.columns_absent_from(after)}
    new = {column: after.values_in(column) for column in after.columns_absent_from(before)}
    overlaps = Counter({(a, b): (gone[a] & new[b]).total() for a in gone for b in new})
    for (old_name, new_name), overlap in overlaps.most_common():
        if old_name in gone and new_name in new and (overlap or gone[old_name] == new[new_name]):
            del gone[old_name], new[new_name]
            yield ColumnChange(before=old_name, after=new_name)
    yield from (ColumnChange(before=column, after=None) for column in gone)
    yield from (ColumnChange(before=None, after=column) for column in new)


def _by_id(earlier: Keyed, later: Keyed) -> Iterator[Pair]:
    found = {(key, row.id): row for key, row in earlier}
    return ((found[key, row.id], row) for key, row in later if (key, row.id) in found)


def _by_cells(earlier: Keyed, later: Keyed, paired: Sequence[Pair]) -> list[Pair]:
    taken = {row.id for row, _ in paired}
    old, new = _unpaired_by_key(earlier, taken), _unpaired_by_key(later, taken)
    return [pair for key in new for pair in zip(old.get(key, ()), new[key], strict=False)]


def _unpaired_by_key(rows: Keyed, taken: set[str]) -> dict[str, list[RowFigures]]:
    """Group the unpaired rows by key, less those that only this side's columns tell apart."""
    groups: defaultdict[str, list[RowFigures]] = defaultdict(list)
    for key, row in rows:
        groups[key].append(row)
    return {
        key: [row for row in group if row.id not in taken]
        for key, group in groups.items()
        if len({row.marks for row in group}) == 1
    }
