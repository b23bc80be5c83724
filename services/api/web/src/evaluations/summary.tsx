/** Components and hooks that sum up an evaluation, shared by its pages. */
import type { UseQueryResult } from "@tanstack/react-query";
import { Link } from "react-router";
import { Problem, type Schemas } from "../api/client";
import { useMessages as useRunMessages } from "../runs/messages";
import { useFormats } from "../ui/messages";
import { Badge } from "../ui/states";
import { useMessages } from "./messages";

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

/** Shows an evaluation's progress or, once it has ended, its outcome. */
export function EvaluationStatus({ of: evaluation }: { of: Evaluation }) {
  const { status, outcome, totals, done, rows, ended_at } = evaluation;
  const messages = useMessages();
  const formats = useFormats();
  const state = outcome ?? status;
  return (
    <span className="row">
      <Badge tone={TONES[state]}>
        {state === "failed"
          ? messages.failedOn(formats.number(totals?.failed ?? 0), formats.number(rows))
          : messages.statuses[state]}
      </Badge>
      {!ended_at && <progress aria-label={messages.progress} value={done} max={rows} />}
      {(!ended_at || state === "cancelled") && (
        <small className="muted">{`${formats.number(done)}/${formats.number(rows)}`}</small>
      )}
    </span>
  );
}

/** Keeps a query's data when a refetch fails, unless the evaluation was deleted. */
export function unlessDeleted<Data>(query: UseQueryResult<Data>) {
  const { data, error, refetch } = query;
  const isGone = error instanceof Problem && error.status === 404;
  return { data: isGone ? undefined : data, error, refetch };
}

/**
 * Formats a mean. A mean is never rounded to a whole score, which would hide one wrong row in 300.
 */
export function useFormatMean(): (mean: number | null) => string {
  const { figure } = useFormats();
  return (mean) => {
    if (mean === null) return "–";
    const whole = Math.round(mean);
    const gap = mean - whole;
    const looksWhole = whole !== 0 && Math.abs(gap) > 1e-9 && Math.abs(gap) < 0.01;
    return figure(looksWhole ? whole + Math.sign(gap) * 0.01 : mean);
  };
}

/** Names an evaluation by its label or, without one, by when it began. */
export function useEvaluationName(): (evaluation: Evaluation) => string {
  const formats = useFormats();
  return (evaluation) => evaluation.label ?? formats.time(evaluation.created_at);
}

export function useVersionLabel(): (evaluation: Evaluation) => string {
  const messages = useMessages();
  const runMessages = useRunMessages();
  return ({ version, options }) =>
    version ? `v${version}` : options?.draft ? runMessages.draft : messages.unpublished;
}

/** Says which workflow, version and table an evaluation ran on. */
export function EvaluationSubject({ of: evaluation }: { of: Evaluation }) {
  const { workflow, table, options, created_at } = evaluation;
  const messages = useMessages();
  const versionOf = useVersionLabel();
  const formats = useFormats();
  return (
    <p className="row wrap muted">
      <Link to={`/workflows/${workflow}`}>
        {workflow} {versionOf(evaluation)}
      </Link>
      <Link to={`/tables/${table}`}>{table}</Link>
      {options?.limit && <span>{messages.limitedTo(formats.number(options.limit))}</span>}
      {formats.time(created_at)}
    </p>
  );
}

/** A name and a text for each figure of an evaluation that is not a score. */
export function useFigures(): (of: Evaluation) => [name: string, value: string][] {
  const messages = useMessages();
  const runMessages = useRunMessages();
  const formats = useFormats();
  const seconds = (value?: number) => (value === undefined ? "–" : formats.duration(value));
  return ({ rows, totals }) =>
    totals
      ? [
          [messages.rows, formats.number(rows - totals.cancelled)],
          [messages.failed, formats.number(totals.failed)],
          [messages.incomplete, formats.number(totals.incomplete)],
          [
            runMessages.tokens,
            formats.number(totals.usage.input_tokens + totals.usage.output_tokens),
          ],
          [runMessages.cost, formats.cost(totals.usage.cost)],
          [messages.judges, formats.cost(totals.judging.cost)],
          [messages.median, seconds(totals.latency?.median)],
          [messages.p95, seconds(totals.latency?.p95)],
        ]
      : [];
}
