import { History } from "lucide-react";
import { type KeyboardEvent, memo, type ReactNode, useEffect, useRef, useState } from "react";
import { Link } from "react-router";
import { cellOf, editedText, shownText } from "./cells";
import { type Edit, type Row, useDecimalComma } from "./rows";
import { useWords } from "./words";

/** Counted from 0, in the whole table. */
export type Place = { row: number; column: number };

type Props = {
  label: string;
  columns: string[];
  heading: (column: string) => ReactNode;
  total: number;
  offset: number;
  rows: Row[];
  edits: Edit[];
  place: Place;
  /** Changes each time that the cell at `place` should take the focus. */
  moves: number;
  onMove: (place: Place) => void;
  onEdit?: (edit: Edit) => void;
};

const LEAP = 20;
const CHARS_SHOWN = 200;

function destination(event: KeyboardEvent, { row, column }: Place): Place | undefined {
  const far = Number.POSITIVE_INFINITY;
  const whole = event.ctrlKey || event.metaKey;
  const step = whole ? far : 1;
  const moves: Record<string, [number, number]> = {
    ArrowUp: [-step, 0],
    ArrowDown: [step, 0],
    ArrowLeft: [0, -step],
    ArrowRight: [0, step],
    PageUp: [-LEAP, 0],
    PageDown: [LEAP, 0],
    Home: [whole ? -far : 0, -far],
    End: [whole ? far : 0, far],
  };
  const move = moves[event.key];
  return move && { row: row + move[0], column: column + move[1] };
}

export function Grid(props: Props) {
  const { columns, rows, offset, edits, place, moves, onMove, onEdit } = props;
  const words = useWords();
  const decimalComma = useDecimalComma();
  const body = useRef<HTMLTableSectionElement>(null);
  const [typing, setTyping] = useState<Edit>();
  const row = rows[place.row - offset];
  const column = columns[place.column] ?? "";
  const unsaved = edits.find((each) => each.row === row?.id && each.column === column);
  const current = unsaved?.text ?? editedText(row && cellOf(row.cells, column), decimalComma);

  // By id: until the table's new length is known, `place` is clamped to another row.
  const arrived = row?.id;
  useEffect(() => {
    if (moves && arrived) body.current?.querySelector<HTMLElement>("td[tabindex='0']")?.focus();
  }, [moves, arrived]);

  const begin = (text: string) => row && setTyping({ row: row.id, column, text });
  const write = (text: string) => {
    if (row && (text !== current || unsaved?.failed)) onEdit?.({ row: row.id, column, text });
  };

  function onKeyDown(event: KeyboardEvent) {
    const to = destination(event, place);
    const isShortcut = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
    if (to) onMove(to);
    else if (["Enter", "F2"].includes(event.key)) begin(current);
    else if (["Delete", "Backspace"].includes(event.key)) write("");
    else if (["Dead", "Process"].includes(event.key)) return begin("");
    else if (event.key.length === 1 && !isShortcut) begin(event.key);
    else return;
    event.preventDefault();
  }

  const isCell = (event: { target: EventTarget }) => event.target instanceof HTMLTableCellElement;
  const editor = typing && (
    <Editor
      label={words.cell(typing.column, place.row + 1)}
      initial={onEdit ? typing.text : current}
      readOnly={!onEdit}
      onDone={(text, move) => {
        setTyping(undefined);
        // A text area has only one kind of line break, which alone is no change.
        const isSame = text === current.replace(/\r\n?/g, "\n") && !unsaved?.failed;
        if (text !== undefined && !isSame) onEdit?.({ ...typing, text });
        if (move) onMove({ row: place.row + move[0], column: place.column + move[1] });
      }}
    />
  );

  return (
    <div className="card data-grid">
      <table
        // biome-ignore lint/a11y/noNoninteractiveElementToInteractiveRole: a table that is edited
        role="grid"
        aria-label={props.label}
        aria-rowcount={props.total + 1}
        aria-readonly={!onEdit}
        aria-describedby="grid-keys"
        style={{ minWidth: 72 + columns.length * 170 }}
        onKeyDown={(event) => isCell(event) && onKeyDown(event)}
        onDoubleClick={(event) => isCell(event) && begin(current)}
        onCopy={(event) => {
          if (!isCell(event)) return;
          event.clipboardData.setData("text/plain", current);
          event.preventDefault();
        }}
        onPaste={(event) => {
          const text = event.clipboardData.getData("text/plain").replace(/\r?\n$/, "");
          if (isCell(event) && text) write(text);
        }}
      >
        <thead>
          <tr aria-rowindex={1}>
            <th scope="col">
              <span className="unseen">{words.row}</span>
            </th>
            {columns.map((each) => (
              <th key={each} scope="col">
                {props.heading(each)}
              </th>
            ))}
          </tr>
        </thead>
        <tbody ref={body}>
          {rows.map((each, index) => (
            <Line
              key={each.id}
              row={each}
              index={offset + index}
              columns={columns}
              edits={edits.some((edit) => edit.row === each.id) ? edits : undefined}
              active={each === row ? place.column : undefined}
              editor={each.id === typing?.row ? editor : undefined}
              onMove={onMove}
            />
          ))}
        </tbody>
      </table>
    </div>
  );
}

type LineProps = {
  row: Row;
  index: number;
  columns: string[];
  edits?: Edit[];
  active?: number;
  editor?: ReactNode;
  onMove: (place: Place) => void;
};

const Line = memo(function Line({ row, index, columns, edits, active, editor, onMove }: LineProps) {
  const words = useWords();
  return (
    <tr aria-rowindex={index + 2}>
      <th scope="row">
        {row.run && (
          <Link
            to={`/runs/${row.run}`}
            aria-label={words.itsRun}
            title={words.itsRun}
            tabIndex={active === undefined ? -1 : 0}
          >
            <History />
          </Link>
        )}
        {index + 1}
      </th>
      {columns.map((name, column) => {
        const edit = edits?.find((each) => each.row === row.id && each.column === name);
        const value = edit ? edit.text : cellOf(row.cells, name);
        return (
          <td
            key={name}
            className={edit?.failed ? "failed" : typeof value}
            title={edit?.failed ? words.notSaved : undefined}
            tabIndex={column === active ? 0 : -1}
            onFocus={() => column !== active && onMove({ row: index, column })}
          >
            <span className="clip">{shownText(value).slice(0, CHARS_SHOWN)}</span>
            {column === active && editor}
          </td>
        );
      })}
    </tr>
  );
});

type EditorProps = {
  label: string;
  initial: string;
  readOnly: boolean;
  /** With no text, it was cancelled. With no move, the focus has gone elsewhere. */
  onDone: (text: string | undefined, move?: [number, number]) => void;
};

function Editor({ label, initial, readOnly, onDone }: EditorProps) {
  const field = useRef<HTMLTextAreaElement>(null);
  const ended = useRef(false);
  useEffect(() => {
    field.current?.focus();
    field.current?.setSelectionRange(initial.length, initial.length);
  }, [initial]);
  const end: typeof onDone = (text, move) => {
    if (!ended.current) onDone(text, move);
    ended.current = true;
  };
  return (
    <textarea
      ref={field}
      aria-label={label}
      defaultValue={initial}
      readOnly={readOnly}
      // Going to another window is not leaving the cell.
      onBlur={(event) => document.hasFocus() && end(event.target.value)}
      onKeyDown={(event) => {
        const { value } = event.currentTarget;
        if (event.nativeEvent.isComposing) return;
        if (event.key === "Escape") end(undefined, [0, 0]);
        else if (event.key === "Tab") end(value, [0, event.shiftKey ? -1 : 1]);
        else if (event.key === "Enter" && !event.shiftKey) end(value, [1, 0]);
        else return;
        event.preventDefault();
      }}
    />
  );
}
