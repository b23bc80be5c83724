import { type ReactNode, useState } from "react";
import { Link } from "react-router";
import type { Schemas } from "../api/client";
import { StatusBadge } from "../runs/common";
import { Scores, ScoreValue } from "../runs/Scores";
import { ValueSection } from "../runs/StepDetails";
import { useMetricName } from "../runs/useMetricName";
import { useMessages } from "./messages";

type Row = Schemas["EvaluatedRow"];

const textOf = (cell: unknown) => (typeof cell === "string" ? cell : JSON.stringify(cell));

type Props = { row: Row; openAtFirst?: boolean; brief: ReactNode; children: ReactNode };

/** One line for a row, which expands to show its cells and `children`. */
export function CollapsibleRow({ row, openAtFirst = false, brief, children }: Props) {
  const messages = useMessages();
  const [open, setOpen] = useState(openAtFirst);
  const cells = Object.values(row.cells).map(textOf).join(" · ").slice(0, 300);
  return (
    <details open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <span className="row evaluated-row">
          <strong>{messages.rowNumber(row.index + 1)}</strong>
          <span className="grow clip muted">{cells}</span>
          {row.answer && (
            <span className="grow clip">
              <span className="muted">{messages.answer} </span>
              {row.answer.slice(0, 300)}
            </span>
          )}
          {brief}
        </span>
      </summary>
      {open && (
        <div className="stack">
          <ValueSection title={messages.row} value={row.cells} />
          {children}
        </div>
      )}
    </details>
  );
}

/** Each metric's score. With `before`, only those that changed or are missing, from what to what. */
export function ScoreSummary({ row, before }: { row: Row; before?: Row }) {
  const metricName = useMetricName();
  const [scores, earlier] = [
    new Map(Object.entries(row.scores ?? {})),
    new Map(Object.entries(before?.scores ?? {})),
  ];
  const names = [...new Set([...scores.keys(), ...earlier.keys()])];
  const changed = (name: string) => {
    const value = scores.get(name)?.value;
    return value === null || value !== earlier.get(name)?.value;
  };
  return (
    <>
      {names.filter(changed).map((name) => (
        <small key={name}>
          <span className="muted">{metricName(name)} </span>
          {before && (
            <>
              <ScoreValue of={earlier.get(name)} />
              {" → "}
            </>
          )}
          <ScoreValue of={scores.get(name)} />
        </small>
      ))}
      {before && before.status !== row.status ? (
        <small>
          <StatusBadge status={before.status} /> → <StatusBadge status={row.status} />
        </small>
      ) : (
        row.status !== "succeeded" && <StatusBadge status={row.status} />
      )}
    </>
  );
}

export function RowOutcome({ row, title }: { row: Row; title?: string }) {
  const { answer, error, outputs = {}, scores = {}, unwritten, run } = row;
  const messages = useMessages();
  return (
    <div className="stack">
      {title && <strong>{title}</strong>}
      {error && (
        <p className="callout bad">
          <code>{error.code}</code> {error.message}
        </p>
      )}
      {answer && <ValueSection title={messages.answer} value={answer} />}
      <Scores scores={scores} />
      {unwritten && <p className="callout warn">{unwritten}</p>}
      {!unwritten && Object.keys(outputs).length > 0 && (
        <ValueSection title={messages.written} value={outputs} />
      )}
      {run && <Link to={`/runs/${run}`}>{messages.seeRun}</Link>}
    </div>
  );
}
