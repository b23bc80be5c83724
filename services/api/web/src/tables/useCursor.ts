import { useCallback, useState } from "react";
import type { CellPosition } from "./Grid";
import { type RowPage, useRowPage } from "./rows";

/** A row index that means the last row, however many there are by then. */
export const LAST_ROW = Number.POSITIVE_INFINITY;

const MANY_COLUMNS = 30;
const clampIndex = (value: number, count: number) => Math.max(0, Math.min(value, count - 1));

type State = {
  wanted: CellPosition;
  moves: number;
  /** The page as it was when typing began, so that no change moves the cell or takes it away. */
  held?: RowPage;
};

export type Cursor = ReturnType<typeof useCursor>;

/** The chosen cell of a table, and the page of rows that it is on. */
export function useCursor(name: string) {
  const [{ wanted, moves, held }, setState] = useState<State>({
    wanted: { row: 0, column: 0 },
    moves: 0,
  });
  const onMove = useCallback(
    (to: CellPosition) =>
      setState((last) => (last.held ? last : { wanted: to, moves: last.moves + 1 })),
    [],
  );
  const [shape, setShape] = useState({ rows: 0, columns: 0 });
  const place = {
    row: clampIndex(wanted.row, shape.rows),
    column: clampIndex(wanted.column, shape.columns),
  };
  const size = shape.columns > MANY_COLUMNS ? 25 : 100;
  const offset = place.row - (place.row % size);
  const query = useRowPage(name, offset, size);

  const hold = (isHeld: boolean) =>
    setState((last) => ({ ...last, wanted: place, held: isHeld ? query.data : undefined }));
  const page = held ?? query.data;
  if (page && (page.table.rows !== shape.rows || page.columns.length !== shape.columns)) {
    setShape({ rows: page.table.rows, columns: page.columns.length });
  }
  return { query, page, place, moves, offset, size, onMove, hold, isHeld: Boolean(held) };
}
