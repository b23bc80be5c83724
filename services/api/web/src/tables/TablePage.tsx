import "./tables.css";
import { useMutation, useQuery } from "@tanstack/react-query";
import { ChevronLeft, ChevronRight, Download, Plus, Table2, Trash2, Upload } from "lucide-react";
import { useCallback, useState } from "react";
import { useParams } from "react-router";
import { api, read, type Schemas } from "../api/client";
import { refreshing } from "../api/queries";
import { useSession } from "../auth/session";
import { Button, IconButton, Menu, MenuItem } from "../ui/controls";
import { FormDialog } from "../ui/dialogs";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { useCommonWords, useFormats } from "../ui/words";
import { ColumnDialog, Heading } from "./columns";
import { Grid, type Place } from "./Grid";
import { ImportDialog } from "./ImportDialog";
import { useEdits, useRows } from "./rows";
import { useWords } from "./words";

type DataTable = Schemas["DataTable"];

const FORMATS = { csv: "CSV", xlsx: "Excel", jsonl: "JSON Lines" } as const;
const within = (value: number, count: number) => Math.max(0, Math.min(value, count - 1));

export function Component() {
  const { name = "" } = useParams();
  const query = useQuery({
    queryKey: ["tables", name, "table"],
    queryFn: () => read(api.GET("/api/v1/tables/{name}", { params: { path: { name } } })),
  });
  return <Loaded query={query}>{(table) => <TableView key={name} table={table} />}</Loaded>;
}

function TableView({ table }: { table: DataTable }) {
  const words = useWords();
  const { may } = useSession();
  const [importing, setImporting] = useState(false);
  const actions = (
    <>
      {may("editor") && (
        <Button icon={Upload} onClick={() => setImporting(true)}>
          {words.import}
        </Button>
      )}
      <Export name={table.name} />
    </>
  );
  return (
    <Page title={table.name} actions={actions}>
      <Sheet table={table} />
      {importing && <ImportDialog into={table.name} onClose={() => setImporting(false)} />}
    </Page>
  );
}

function Export({ name }: { name: string }) {
  const words = useWords();
  // Not a plain link, which would save a refusal as if it were the file.
  const save = useMutation({
    async mutationFn(format: keyof typeof FORMATS) {
      const params = { path: { name }, query: { format } };
      const file = await read(api.GET("/api/v1/tables/{name}/export", { params, parseAs: "blob" }));
      const href = URL.createObjectURL(file);
      Object.assign(document.createElement("a"), { href, download: `${name}.${format}` }).click();
      URL.revokeObjectURL(href);
    },
  });
  const button = (
    <Button icon={Download} busy={save.isPending}>
      {words.export}
    </Button>
  );
  return (
    <Menu button={button}>
      {(["csv", "xlsx", "jsonl"] as const).map((format) => (
        <MenuItem key={format} onSelect={() => save.mutate(format)}>
          {FORMATS[format]}
        </MenuItem>
      ))}
    </Menu>
  );
}

function Sheet({ table }: { table: DataTable }) {
  const { name, columns, rows: total } = table;
  const words = useWords();
  const common = useCommonWords();
  const formats = useFormats();
  const mayEdit = useSession().may("editor");
  const [asking, ask] = useState<"column" | { row: string; number: number }>();
  const [{ wanted, moves }, setCursor] = useState({ wanted: { row: 0, column: 0 }, moves: 0 });
  const onMove = useCallback(
    (to: Place) => setCursor((last) => ({ wanted: to, moves: last.moves + 1 })),
    [],
  );
  const place = { row: within(wanted.row, total), column: within(wanted.column, columns.length) };
  const size = columns.length > 30 ? 25 : 100;
  const offset = place.row - (place.row % size);
  const page = useRows(name, offset, size);
  const { edits, save } = useEdits(name);
  const chosen = page.data?.rows[place.row - page.data.offset];
  const goTo = (row: number) => onMove({ ...place, row });

  const path = { name };
  const refresh = refreshing("tables", name);
  const addRow = useMutation({
    mutationFn: () =>
      api
        .POST("/api/v1/tables/{name}/rows", { params: { path }, body: { rows: [{}] } })
        .then(refresh),
    onSuccess: () => onMove({ row: total, column: 0 }),
  });
  const deleteRow = (row_id: string) =>
    api
      .DELETE("/api/v1/tables/{name}/rows/{row_id}", { params: { path: { name, row_id } } })
      .then(refresh);

  return (
    <>
      <div className="row wrap">
        {mayEdit && (
          <>
            <Button
              icon={Plus}
              busy={addRow.isPending}
              disabled={!columns.length}
              onClick={() => addRow.mutate()}
            >
              {words.addRow}
            </Button>
            <Button icon={Plus} onClick={() => ask("column")}>
              {words.addColumn}
            </Button>
            {chosen && (
              <Button icon={Trash2} onClick={() => ask({ row: chosen.id, number: place.row + 1 })}>
                {words.deleteRow(place.row + 1)}
              </Button>
            )}
          </>
        )}
        <span className="grow" />
        {total > size && (
          <input
            type="number"
            min={1}
            max={total}
            style={{ width: 130 }}
            aria-label={words.goTo}
            placeholder={words.goTo}
            onKeyDown={(event) => {
              if (event.key !== "Enter" || !event.currentTarget.value) return;
              goTo(Math.round(event.currentTarget.valueAsNumber) - 1);
              event.currentTarget.value = "";
            }}
          />
        )}
        {total > 0 && (
          <div className="row">
            <span className="muted" role="status">
              {words.range([offset + 1, Math.min(offset + size, total), total].map(formats.number))}
            </span>
            <IconButton
              label={words.previous}
              icon={ChevronLeft}
              disabled={!offset}
              onClick={() => goTo(offset - size)}
            />
            <IconButton
              label={words.next}
              icon={ChevronRight}
              disabled={offset + size >= total}
              onClick={() => goTo(offset + size)}
            />
          </div>
        )}
      </div>
      {columns.length > 0 && (
        <Loaded query={page}>
          {(shown) => (
            <Grid
              {...{ columns, total, edits, place, moves, onMove, ...shown }}
              label={name}
              heading={(column) => <Heading table={name} column={column} mayEdit={mayEdit} />}
              onEdit={mayEdit ? save : undefined}
            />
          )}
        </Loaded>
      )}
      {total > 0 && columns.length > 0 ? (
        <small id="grid-keys" className="muted">
          {mayEdit ? words.keys : words.readingKeys}
        </small>
      ) : (
        <Empty icon={Table2} title={words.noRows} hint={words.noRowsHint} />
      )}
      {asking === "column" && <ColumnDialog table={name} onClose={() => ask(undefined)} />}
      {typeof asking === "object" && (
        <FormDialog
          danger
          title={words.deleteRow(asking.number)}
          action={common.delete}
          onSubmit={() => deleteRow(asking.row)}
          onClose={() => {
            ask(undefined);
            onMove(place);
          }}
        >
          <p>{words.forGood}</p>
        </FormDialog>
      )}
    </>
  );
}
