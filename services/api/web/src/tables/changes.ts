/** A change to a table's cells and rows, which can be sent, and reversed. */
import { api, read, type Schemas } from "../api/client";
import type { Cell } from "./cells";
import type { Row } from "./rows";

type CellChange = { row: string; column: string; before?: Cell; after?: Cell };

/** A row to add. The server gives it its id, and another each time that it is added again. */
export type NewRow = { id: string; cells: Row["cells"] };

export type Change = { cells: CellChange[]; add: NewRow[]; remove: NewRow[] };

export type Conflict = Schemas["Conflict"];

/** Builds the change that lays typed cells over their rows. Those left over become new rows. */
export function changeOf({ columns, rows: typed }: Schemas["TypedCells"], rows: Row[]): Change {
  const change: Change = { cells: [], add: [], remove: [] };
  typed.forEach((line, index) => {
    const row = rows[index];
    const cells = columns.slice(0, line.length).map((column, at) => ({
      column,
      before: row?.cells[column],
      after: line[at] ?? undefined,
    }));
    if (row) {
      change.cells.push(...cells.map((cell) => ({ ...cell, row: row.id })));
    } else {
      const filled = cells.flatMap(({ column, after }) => (after ? [[column, after]] : []));
      change.add.push({ id: "", cells: Object.fromEntries(filled) });
    }
  });
  return change;
}

export function invertChange({ cells, add, remove }: Change): Change {
  const swapped = cells.map((cell) => ({ ...cell, before: cell.after, after: cell.before }));
  return { cells: swapped, add: remove, remove: add };
}

/** The same change, made over what someone else wrote. Undoing it gives that back. */
export function overwriteConflicts(change: Change, conflicts: Conflict[]): Change {
  const theirs = new Map(conflicts.map((each) => [`${each.row} ${each.column}`, each.found]));
  const cells = change.cells.map((cell) => {
    const stored = theirs.get(`${cell.row} ${cell.column}`);
    if (stored === undefined) return cell;
    return { ...cell, before: stored === null ? undefined : { stored, typed: null } };
  });
  return { ...change, cells };
}

/** Updates a change for the rows that were added again, under new ids. */
export function remapRowIds(change: Change, ids: Map<string, string>): Change {
  const rows = (all: NewRow[]) => all.map((row) => ({ ...row, id: ids.get(row.id) ?? row.id }));
  const cells = change.cells.map((cell) => ({ ...cell, row: ids.get(cell.row) ?? cell.row }));
  return { cells, add: rows(change.add), remove: rows(change.remove) };
}

export function sendChange(name: string, { cells, add, remove }: Change, key: string) {
  const texts = (row: NewRow) =>
    Object.fromEntries(Object.entries(row.cells).map(([column, cell]) => [column, cell.stored]));
  return read(
    api.POST("/api/v1/tables/{name}/edits", {
      params: { path: { name }, header: { "Idempotency-Key": key } },
      body: {
        cells: cells.map(({ row, column, before, after }) => ({
          row,
          column,
          before: before?.stored ?? null,
          after: after?.stored ?? null,
        })),
        add: add.map(texts),
        remove: Object.fromEntries(remove.map((row) => [row.id, texts(row)])),
      },
    }),
  );
}
