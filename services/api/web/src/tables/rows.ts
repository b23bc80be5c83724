/** Fetches a page of a table's rows. */
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { api, read, type Schemas } from "../api/client";
import { LIVE_QUERY } from "../api/queries";
import { usePreferences } from "../ui/preferences";
import type { Cell } from "./cells";

export type Row = Schemas["GridRow"];
export type Column = { id: string; name: string };

export type RowPage = Schemas["GridPage"] & {
  columns: Column[];
  offset: number;
  /** When it was asked for, by `performance.now`. */
  at: number;
};

/** A cell that this window changed, and when the server confirmed it. */
export type WrittenCell = { row: string; column: string; before?: Cell; after?: Cell; at: number };

const MAX_ROWS_AT_ONCE = 500;

export function useDecimalComma() {
  return usePreferences((each) => each.language) === "fr";
}

function getGrid(name: string, query: { offset?: number; cursor?: string; limit: number }) {
  return read(api.GET("/api/v1/tables/{name}/grid", { params: { path: { name }, query } }));
}

export function useRowPage(name: string, offset: number, limit: number) {
  return useQuery({
    ...LIVE_QUERY,
    queryKey: ["tables", name, "rows", offset, limit],
    async queryFn(): Promise<RowPage> {
      const at = performance.now();
      const page = await getGrid(name, { offset, limit });
      const ids = page.table.column_ids;
      const columns = page.table.columns.map((each) => ({ id: ids[each] as string, name: each }));
      return { ...page, columns, offset, at };
    },
    placeholderData: keepPreviousData,
    // A page from an earlier visit would show cells as they were before that visit's edits.
    gcTime: 0,
  });
}

/** The page's rows, with what this window has written since it was read. */
export function rowsWithWrites(page: RowPage, written: WrittenCell[]): Row[] {
  const rows = new Map(page.rows.map((row) => [row.id, row]));
  for (const { row: id, column, before, after, at } of written) {
    const row = rows.get(id);
    if (!row || at < page.at || row.cells[column]?.stored !== before?.stored) continue;
    const { [column]: _, ...others } = row.cells;
    rows.set(id, { ...row, cells: after ? { ...others, [column]: after } : others });
  }
  return [...rows.values()];
}

/** Up to `count` of the rows that now follow a page. */
export async function fetchFollowingRows(page: RowPage, count: number): Promise<Row[]> {
  const rows: Row[] = [];
  let cursor = page.next;
  while (cursor && rows.length < count) {
    const limit = Math.min(count - rows.length, MAX_ROWS_AT_ONCE);
    const more = await getGrid(page.table.name, { cursor, limit });
    rows.push(...more.rows);
    cursor = more.next;
  }
  return rows;
}
