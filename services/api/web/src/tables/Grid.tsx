import { History } from "lucide-react";
import { type KeyboardEvent, memo, type ReactNode, useEffect, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { Link } from "react-router";
import { CellEditor } from "./CellEditor";
import { copiedText, editedText, kindOf, shownText } from "./cells";
import type { Edit, Entry } from "./editQueue";
import { useMessages } from "./messages";
import { type Column, type Row, type RowPage, useDecimalComma } from "./rows";

/** A cell's row and column. Counted from 0, in the whole table. */
export type CellPosition = { row: number; column: number };

type Props = {
  page: RowPage;
  /** The page's, with what has been saved since. */
  rows: Row[];
  unsaved: Edit[];
  heading: (column: string) => ReactNode;
  mayEdit: boolean;
  place: CellPosition;
  /** Changes each time that the cell at `place` should take the focus. */
  moves: number;
  onMove: (place: CellPosition) => void;
  onEdit: (entry: Entry) => Promise<unknown>;
  onTyping: (isTyping: boolean) => void;
};

const PAGE_JUMP_ROWS = 20;
const CHARS_SHOWN = 200;

function destination(
  event: KeyboardEvent,
  { row, column }: CellPosition,
): CellPosition | undefined {
  const far = Number.POSITIVE_INFINITY;
  const whole = event.ctrlKey || event.metaKey;
  const step = whole ? far : 1;
  const moves: Record<string, [number, number]> = {
    ArrowUp: [-step, 0],
    ArrowDown: [step, 0],
    ArrowLeft: [0, -step],
    ArrowRight: [0, step],
    PageUp: [-PAGE_JUMP_ROWS, 0],
    PageDown: [PAGE_JUMP_ROWS, 0],
    Home: [whole ? -far : 0, -far],
    End: [whole ? far : 0, far],
  };
  const move = moves[event.key];
  return move && { row: row + move[0], column: column + move[1] };
}

/** True if the key types a character. Ctrl+Alt is AltGr on Windows. */
function isCharacter(event: KeyboardEvent): boolean {
  const { key, ctrlKey, altKey, metaKey } = event;
  const isAltGr =
    event.getModifierState("AltGraph") || (ctrlKey && altKey && /[^a-z\d]/i.test(key));
  return [...key].length === 1 && (isAltGr || !(ctrlKey || metaKey));
}

function editAt(unsaved: Edit[] | undefined, row?: Row, column?: Column) {
  return unsaved?.findLast(
    ({ typed }) => !typed.pasted && typed.row === row?.id && typed.column === column?.id,
  );
}

export function Grid(props: Props) {
  const { page, rows, unsaved, place, moves, mayEdit, onMove, onTyping } = props;
  const { columns, offset } = page;
  const messages = useMessages();
  const decimalComma = useDecimalComma();
  const body = useRef<HTMLTableSectionElement>(null);
  const [typing, setTyping] = useState<{ text: string; readOnly: boolean }>();
  const row = rows[place.row - offset];
  const column = columns[place.column];
  const edit = editAt(unsaved, row, column);
  const current = edit?.typed.text ?? editedText(column && row?.cells[column.id], decimalComma);

  // By id: until the table's new length is known, `place` is clamped to another row.
  const arrived = row?.id;
  const focused = useRef(0);
  useEffect(() => {
    // A row that a colleague's change brings here takes the focus from no other control.
    const isAsked = focused.current !== moves || document.activeElement === document.body;
    if (!(moves && arrived && isAsked)) return;
    focused.current = moves;
    body.current?.querySelector<HTMLElement>("td[tabindex='0']")?.focus();
  }, [moves, arrived]);

  function begin(text: string) {
    if (!row) return;
    setTyping({ text: mayEdit ? text : current, readOnly: !mayEdit });
    onTyping(true);
  }

  function write(text: string, pasted = false) {
    if (!row || !column) return;
    const typed = { text, pasted, row: row.id, column: column.id, decimal_comma: decimalComma };
    return props.onEdit({ typed, page });
  }

  function onKeyDown(event: KeyboardEvent) {
    const to = destination(event, place);
    if (to) onMove(to);
    else if (["Enter", "F2"].includes(event.key)) begin(current);
    else if (["Delete", "Backspace"].includes(event.key)) mayEdit && current && write("");
    else if (["Dead", "Process"].includes(event.key)) return begin("");
    else if (isCharacter(event)) begin(event.key);
    else return;
    event.preventDefault();
  }

  // These events go to where text was last selected, which may not be the cell with the focus.
  useEffect(() => {
    function hasFocus() {
      const cell = document.activeElement;
      return cell instanceof HTMLTableCellElement && body.current?.contains(cell);
    }
    function onClipboard(event: ClipboardEvent) {
      if (!hasFocus()) return;
      event.preventDefault();
      const pasted = event.clipboardData?.getData("text/plain");
      if (event.type === "copy") event.clipboardData?.setData("text/plain", copiedText(current));
      else if (mayEdit && pasted) write(pasted, true);
    }
    // Text can come with no key press, as from an emoji picker or dictation.
    function onText(event: InputEvent) {
      if (!(event.data && hasFocus())) return;
      event.preventDefault();
      flushSync(() => begin(event.data ?? ""));
    }
    addEventListener("beforeinput", onText);
    addEventListener("copy", onClipboard);
    addEventListener("paste", onClipboard);
    return () => {
      removeEventListener("beforeinput", onText);
      removeEventListener("copy", onClipboard);
      removeEventListener("paste", onClipboard);
    };
  });

  const isCell = (event: { target: EventTarget }) => event.target instanceof HTMLTableCellElement;
  const editor = typing && (
    <CellEditor
      label={messages.cell(column?.name ?? "", place.row + 1)}
      initial={typing.text}
      readOnly={typing.readOnly}
      onDone={(text, move) => {
        setTyping(undefined);
        onTyping(false);
        if (move) onMove({ row: place.row + move[0], column: place.column + move[1] });
        // A text area has only one kind of line break, which alone is no change.
        const isSame = text === current.replace(/\r\n?/g, "\n") && !edit?.obstacle;
        return text !== undefined && !isSame && !typing.readOnly && write(text);
      }}
    />
  );

  return (
    <div className="card data-grid" data-scrolls>
      <table
        // biome-ignore lint/a11y/noNoninteractiveElementToInteractiveRole: a table that is edited
        role="grid"
        aria-label={page.table.name}
        aria-rowcount={page.table.rows + 1}
        aria-readonly={!mayEdit}
        aria-describedby="grid-keys"
        style={{ minWidth: 72 + columns.length * 170 }}
        onKeyDown={(event) => isCell(event) && onKeyDown(event)}
        onDoubleClick={(event) => isCell(event) && begin(current)}
      >
        <thead>
          <tr aria-rowindex={1}>
            <th scope="col">
              <span className="unseen">{messages.row}</span>
            </th>
            {columns.map((each) => (
              <th key={each.id} scope="col">
                {props.heading(each.name)}
              </th>
            ))}
          </tr>
        </thead>
        <tbody ref={body}>
          {rows.map((each, index) => (
            <GridRow
              key={each.id}
              row={each}
              index={offset + index}
              columns={columns}
              edits={unsaved.some(({ typed }) => typed.row === each.id) ? unsaved : undefined}
              active={each === row ? place.column : undefined}
              editor={each === row ? editor : undefined}
              onMove={onMove}
            />
          ))}
        </tbody>
      </table>
    </div>
  );
}

type GridRowProps = {
  row: Row;
  index: number;
  columns: Column[];
  edits?: Edit[];
  active?: number;
  editor?: ReactNode;
  onMove: (place: CellPosition) => void;
};

const GridRow = memo(function Line({
  row,
  index,
  columns,
  edits,
  active,
  editor,
  onMove,
}: GridRowProps) {
  const messages = useMessages();
  return (
    <tr aria-rowindex={index + 2}>
      <th scope="row">
        {row.run && (
          <Link
            to={`/runs/${row.run}`}
            aria-label={messages.itsRun}
            title={messages.itsRun}
            tabIndex={active === undefined ? -1 : 0}
          >
            <History />
          </Link>
        )}
        {index + 1}
      </th>
      {columns.map((each, column) => {
        const edit = editAt(edits, row, each);
        const cell = row.cells[each.id];
        const text = edit ? edit.typed.text : shownText(cell?.stored);
        return (
          <td
            key={each.id}
            className={edit?.obstacle ? "failed" : kindOf(cell)}
            title={edit?.obstacle ? messages.notSaved : undefined}
            tabIndex={column === active ? 0 : -1}
            onFocus={() => column !== active && onMove({ row: index, column })}
          >
            <span className="clip">{text.slice(0, CHARS_SHOWN)}</span>
            {column === active && editor}
          </td>
        );
      })}
    </tr>
  );
});
