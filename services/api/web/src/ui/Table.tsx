import type { ReactNode } from "react";

export type Column<Row> = {
  /** Empty for a column of buttons. */
  title: string;
  cell: (row: Row) => ReactNode;
  number?: boolean;
};

type Props<Row> = { label: string; rows: Row[]; id: (row: Row) => string; columns: Column<Row>[] };

/** A table of items. On a phone each row is a list of its cells, each beside its column's title. */
export function Table<Row>({ label, rows, id, columns }: Props<Row>) {
  const look = (column: Column<Row>) => (column.number || !column.title ? "number" : undefined);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
    <section className="card table records" aria-label={label} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.title} className={look(column)}>
                {column.title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={id(row)}>
              {columns.map((column) => (
                <td key={column.title} className={look(column)} data-title={column.title}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
