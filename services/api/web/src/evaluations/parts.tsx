import type { UseQueryResult } from "@tanstack/react-query";
import { Link } from "react-router";
import { Problem, type Schemas } from "../api/client";
import { useWords as useRunWords } from "../runs/words";
import { Badge } from "../ui/states";
import { useFormats } from "../ui/words";
import { useWords } from "./words";

export type Evaluation = Schemas["Evaluation"];

const TONES = {
  running: "accent",
  cancelling: "warn",
  finished: undefined,
  cancelled: undefined,
  complete: "good",
  incomplete: "warn",
  failed: "bad",
  refused: "bad",
} as const;

/** How far it has come or, once it has ended, how it went. */
export function Progress({ of: evaluation }: { of: Evaluation }) {
  const { status, outcome, totals, done, rows, ended_at } = evaluation;
  const words = useWords();
  const formats = useFormats();
  const state = outcome ?? status;
  return (
    <span className="row">
      <Badge tone={TONES[state]}>
        {state === "failed"
          ? words.failedOn(formats.number(totals?.failed ?? 0), formats.number(rows))
          : words.statuses[state]}
      </Badge>
      {!ended_at && <progress aria-label={words.progress} value={done} max={rows} />}
      {(!ended_at || state === "cancelled") && (
        <small className="muted">{`${formats.number(done)}/${formats.number(rows)}`}</small>
      )}
    </span>
  );
}

/** What was read stays under a failure to refresh it, unless it has been deleted. */
export function unlessDeleted<Data>(query: UseQueryResult<Data>) {
  const { data, error, refetch } = query;
  const isGone = error instanceof Problem && error.status === 404;
  return { data: isGone ? undefined : data, error, refetch };
}

/** A mean is never rounded to a whole score, which would hide one wrong row in 300. */
export function useMean(): (mean: number | null) => string {
  const { figure } = useFormats();
  return (mean) => {
    if (mean === null) return "–";
    const whole = Math.round(mean);
    const gap = mean - whole;
    const looksWhole = whole !== 0 && Math.abs(gap) > 1e-9 && Math.abs(gap) < 0.01;
    return figure(looksWhole ? whole + Math.sign(gap) * 0.01 : mean);
  };
}

/** Its label or, without one, when it began. */
export function useNameOf(): (evaluation: Evaluation) => string {
  const formats = useFormats();
  return (evaluation) => evaluation.label ?? formats.time(evaluation.created_at);
}

export function useVersionOf(): (evaluation: Evaluation) => string {
  const words = useWords();
  const runWords = useRunWords();
  return ({ version, options }) =>
    version ? `v${version}` : options?.draft ? runWords.draft : words.unpublished;
}

export function RanOn({ of: evaluation }: { of: Evaluation }) {
  const { workflow, table, options, created_at } = evaluation;
  const words = useWords();
  const versionOf = useVersionOf();
  const formats = useFormats();
  return (
    <p className="row wrap muted">
      <Link to={`/workflows/${workflow}`}>
        {workflow} {versionOf(evaluation)}
      </Link>
      <Link to={`/tables/${table}`}>{table}</Link>
      {options?.limit && <span>{words.limitedTo(formats.number(options.limit))}</span>}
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
