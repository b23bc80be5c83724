import { Link } from "react-router";
import type { Schemas } from "../api/client";
import { useWords as useRunWords } from "../runs/words";
import { Badge } from "../ui/states";
import { useFormats } from "../ui/words";
import { useWords } from "./words";

export type Evaluation = Schemas["Evaluation"];

const TONES = {
  running: "accent",
  cancelling: "warn",
  finished: "good",
  cancelled: undefined,
} as const;

export function Progress({ of: { status, done, rows, ended_at } }: { of: Evaluation }) {
  const words = useWords();
  const formats = useFormats();
  return (
    <span className="row">
      <Badge tone={TONES[status]}>{words.statuses[status]}</Badge>
      {!ended_at && (
        <>
          <progress aria-label={words.progress} value={done} max={rows} />
          <small className="muted">{`${formats.number(done)}/${formats.number(rows)}`}</small>
        </>
      )}
    </span>
  );
}

/** Its label or, without one, when it began. */
export function useNameOf(): (evaluation: Evaluation) => string {
  const formats = useFormats();
  return (evaluation) => evaluation.label ?? formats.time(evaluation.created_at);
}

export function RanOn({ of: { workflow, version, table, created_at } }: { of: Evaluation }) {
  const runWords = useRunWords();
  const formats = useFormats();
  return (
    <p className="row wrap muted">
      <Link to={`/workflows/${workflow}`}>
        {workflow} {version ? `v${version}` : runWords.draft}
      </Link>
      <Link to={`/tables/${table}`}>{table}</Link>
      {formats.time(created_at)}
    </p>
  );
}

/** A name and a text for each figure of an evaluation that is not a score. */
export function useFigures(): (of: Evaluation) => [name: string, value: string][] {
  const words = useWords();
  const runWords = useRunWords();
  const formats = useFormats();
  const seconds = (value?: number) => (value === undefined ? "–" : formats.duration(value));
  return ({ rows, totals }) =>
    totals
      ? [
          [words.rows, formats.number(rows - totals.cancelled)],
          [words.failed, formats.number(totals.failed)],
          [words.incomplete, formats.number(totals.incomplete)],
          [runWords.tokens, formats.number(totals.usage.input_tokens + totals.usage.output_tokens)],
          [runWords.cost, formats.cost(totals.usage.cost)],
          [words.judges, formats.cost(totals.judging.cost)],
          [words.median, seconds(totals.latency?.median)],
          [words.p95, seconds(totals.latency?.p95)],
        ]
      : [];
}
