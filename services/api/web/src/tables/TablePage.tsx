import "./tables.css";
import { Plus, Redo2, Table2, Trash2, Undo2, Upload } from "lucide-react";
import { useMemo, useState } from "react";
import { Link, useParams } from "react-router";
import { toast } from "sonner";
import { useStore } from "zustand";
import { api, Problem } from "../api/client";
import { invalidator } from "../api/queries";
import { useSession } from "../auth/session";
import { Button, IconButton } from "../ui/controls";
import { FormDialog } from "../ui/dialogs";
import { useCommonMessages } from "../ui/messages";
import { Page } from "../ui/Page";
import { EmptyState, QueryResult } from "../ui/states";
import { useUnsaved } from "../ui/UnsavedGuard";
import { ColumnDialog, Heading } from "./columns";
import { Export } from "./Export";
import { EditQueue } from "./editQueue";
import { FailedEdits } from "./FailedEdits";
import { Grid } from "./Grid";
import { ImportDialog } from "./ImportDialog";
import { useMessages } from "./messages";
import { Pager } from "./Pager";
import { type RowPage, rowsWithWrites } from "./rows";
import { type Cursor, LAST_ROW, useCursor } from "./useCursor";
import { useUndoKeys } from "./useUndoKeys";

export function Component() {
  const { name = "" } = useParams();
  return <TableView key={name} name={name} />;
}

const isNotFound = (error: unknown) => error instanceof Problem && error.code === "not_found";

function TableView({ name }: { name: string }) {
  const messages = useMessages();
  const [edits] = useState(() => new EditQueue(name));
  const unsaved = useStore(edits.store, (state) => state.unsaved);
  const [importing, setImporting] = useState(false);
  const cursor = useCursor(name);
  const { query, page } = cursor;
  const isGone = isNotFound(query.error);
  const mayEdit = useSession().may("editor") && !isGone;
  useUnsaved({
    isUnsaved: () => edits.store.getState().unsaved.length > 0,
    save: () => edits.settled,
  });
  const actions = page && !isGone && (
    <>
      {mayEdit && (
        <Button icon={Upload} onClick={() => setImporting(true)}>
          {messages.import}
        </Button>
      )}
      <Export name={name} edits={edits} />
    </>
  );
  return (
    <Page title={name} actions={actions}>
      {isGone && !cursor.isHeld ? (
        <EmptyState icon={Table2} title={messages.gone} hint={messages.goneHint}>
          <Link to="/tables">{messages.all}</Link>
        </EmptyState>
      ) : (
        <QueryResult query={{ ...query, data: page }}>
          {(shown) => <Sheet {...cursor} page={shown} edits={edits} mayEdit={mayEdit} />}
        </QueryResult>
      )}
      <FailedEdits edits={edits} unsaved={unsaved} mayEdit={mayEdit} columns={page?.columns} />
      {importing && <ImportDialog into={name} onClose={() => setImporting(false)} />}
    </Page>
  );
}

type SheetProps = Cursor & { page: RowPage; edits: EditQueue; mayEdit: boolean };

function Sheet({ page, place, moves, offset, size, onMove, hold, edits, mayEdit }: SheetProps) {
  const { name, columns, rows: total } = page.table;
  const messages = useMessages();
  const common = useCommonMessages();
  const { unsaved, written, undo, redo } = useStore(edits.store);
  const [asking, ask] = useState<"column" | { row: string; number: number }>();
  const rows = useMemo(() => rowsWithWrites(page, written), [page, written]);
  const chosen = rows[place.row - page.offset];

  const addRow = async () => (await edits.addRow()) && onMove({ row: LAST_ROW, column: 0 });
  const deleteRow = (row_id: string) =>
    api
      .DELETE("/api/v1/tables/{name}/rows/{row_id}", { params: { path: { name, row_id } } })
      .catch((error) => isNotFound(error) || Promise.reject(error))
      .then(invalidator("tables", name));

  /** Goes to the cell that changed, or else says that it is out of sight. */
  async function travel(way: "undo" | "redo") {
    const change = await edits.travel(way);
    if (!change) return;
    const [cell] = change.cells;
    const row = rows.findIndex((each) => each.id === cell?.row);
    const column = page.columns.findIndex((each) => each.id === cell?.column);
    if (row >= 0) onMove({ row: page.offset + row, column });
    else if (cell) toast(messages.elsewhere[way]);
    else onMove({ row: LAST_ROW, column: 0 });
  }
  useUndoKeys(mayEdit ? travel : undefined);

  return (
    <>
      <div className="row wrap">
        {mayEdit && (
          <>
            <Button icon={Plus} disabled={!columns.length} onClick={addRow}>
              {messages.addRow}
            </Button>
            <Button icon={Plus} onClick={() => ask("column")}>
              {messages.addColumn}
            </Button>
            {chosen && (
              <Button icon={Trash2} onClick={() => ask({ row: chosen.id, number: place.row + 1 })}>
                {messages.deleteRow(place.row + 1)}
              </Button>
            )}
            <div className="row" data-repeats>
              <IconButton
                label={messages.undo}
                icon={Undo2}
                disabled={!undo.length}
                onClick={() => travel("undo")}
              />
              <IconButton
                label={messages.redo}
                icon={Redo2}
                disabled={!redo.length}
                onClick={() => travel("redo")}
              />
            </div>
          </>
        )}
        <span className="grow" />
        <Pager {...{ offset, size, total }} goTo={(row) => onMove({ ...place, row })} />
      </div>
      {columns.length > 0 && (
        <Grid
          {...{ page, rows, unsaved, place, moves, mayEdit, onMove }}
          heading={(column) => <Heading table={name} column={column} mayEdit={mayEdit} />}
          onEdit={edits.save}
          onTyping={hold}
        />
      )}
      {total > 0 && columns.length > 0 ? (
        <small id="grid-keys" className="muted">
          {mayEdit ? messages.keys : messages.readingKeys}
        </small>
      ) : (
        <EmptyState icon={Table2} title={messages.noRows} hint={messages.noRowsHint} />
      )}
      {asking === "column" && <ColumnDialog table={name} onClose={() => ask(undefined)} />}
      {typeof asking === "object" && (
        <FormDialog
          danger
          title={messages.deleteRow(asking.number)}
          action={common.delete}
          onSubmit={() => deleteRow(asking.row)}
          onClose={() => {
            ask(undefined);
            onMove(place);
          }}
        >
          <p>{messages.forGood}</p>
        </FormDialog>
      )}
    </>
  );
}
