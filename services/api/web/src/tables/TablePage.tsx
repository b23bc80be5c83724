import "./tables.css";
import { Plus, Redo2, Table2, Trash2, Undo2, Upload } from "lucide-react";
import { useMemo, useState } from "react";
import { Link, useParams } from "react-router";
import { toast } from "sonner";
import { useStore } from "zustand";
import { api, Problem } from "../api/client";
import { refreshing } from "../api/queries";
import { useSession } from "../auth/session";
import { Button, IconButton } from "../ui/controls";
import { FormDialog } from "../ui/dialogs";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { useUnsaved } from "../ui/Unsaved";
import { useCommonWords } from "../ui/words";
import { ColumnDialog, Heading } from "./columns";
import { Export } from "./Export";
import { Edits } from "./edits";
import { FailedEdits } from "./FailedEdits";
import { Grid } from "./Grid";
import { ImportDialog } from "./ImportDialog";
import { Pager } from "./Pager";
import { type RowPage, rowsAfter } from "./rows";
import { type Cursor, LAST, useCursor } from "./useCursor";
import { useUndoKeys } from "./useUndoKeys";
import { useWords } from "./words";

export function Component() {
  const { name = "" } = useParams();
  return <TableView key={name} name={name} />;
}

const isNotFound = (error: unknown) => error instanceof Problem && error.code === "not_found";

function TableView({ name }: { name: string }) {
  const words = useWords();
  const [edits] = useState(() => new Edits(name));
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
          {words.import}
        </Button>
      )}
      <Export name={name} edits={edits} />
    </>
  );
  return (
    <Page title={name} actions={actions}>
      {isGone && !cursor.isHeld ? (
        <Empty icon={Table2} title={words.gone} hint={words.goneHint}>
          <Link to="/tables">{words.all}</Link>
        </Empty>
      ) : (
        <Loaded query={{ ...query, data: page }}>
          {(shown) => <Sheet {...cursor} page={shown} edits={edits} mayEdit={mayEdit} />}
        </Loaded>
      )}
      <FailedEdits edits={edits} unsaved={unsaved} mayEdit={mayEdit} columns={page?.columns} />
      {importing && <ImportDialog into={name} onClose={() => setImporting(false)} />}
    </Page>
  );
}

type SheetProps = Cursor & { page: RowPage; edits: Edits; mayEdit: boolean };

function Sheet({ page, place, moves, offset, size, onMove, hold, edits, mayEdit }: SheetProps) {
  const { name, columns, rows: total } = page.table;
  const words = useWords();
  const common = useCommonWords();
  const { unsaved, written, undo, redo } = useStore(edits.store);
  const [asking, ask] = useState<"column" | { row: string; number: number }>();
  const rows = useMemo(() => rowsAfter(page, written), [page, written]);
  const chosen = rows[place.row - page.offset];

  const addRow = async () => (await edits.addRow()) && onMove({ row: LAST, column: 0 });
  const deleteRow = (row_id: string) =>
    api
      .DELETE("/api/v1/tables/{name}/rows/{row_id}", { params: { path: { name, row_id } } })
      .catch((error) => isNotFound(error) || Promise.reject(error))
      .then(refreshing("tables", name));

  /** Goes to the cell that changed, or else says that it is out of sight. */
  async function travel(way: "undo" | "redo") {
    const change = await edits.travel(way);
    if (!change) return;
    const [cell] = change.cells;
    const row = rows.findIndex((each) => each.id === cell?.row);
    const column = page.columns.findIndex((each) => each.id === cell?.column);
    if (row >= 0) onMove({ row: page.offset + row, column });
    else if (cell) toast(words.elsewhere[way]);
    else onMove({ row: LAST, column: 0 });
  }
  useUndoKeys(mayEdit ? travel : undefined);

  return (
    <>
      <div className="row wrap">
        {mayEdit && (
          <>
            <Button icon={Plus} disabled={!columns.length} onClick={addRow}>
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
            <div className="row" data-repeats>
              <IconButton
                label={words.undo}
                icon={Undo2}
                disabled={!undo.length}
                onClick={() => travel("undo")}
              />
              <IconButton
                label={words.redo}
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
