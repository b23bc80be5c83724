import type { Schemas } from "../api/client";
import { useMetricName } from "../runs/useMetricName";
import { useFormats } from "../ui/messages";
import { useMessages } from "./messages";
import { useFormatMean } from "./summary";

type Estimate = Schemas["Estimate"];

type IntervalProps = { of: Estimate; from: number; to: number; tone?: string; zero?: boolean };

/** Draws a mean on its 95% interval. It is decorative, since the figures stand beside it. */
export function ConfidenceInterval({
  of: { mean, low, high },
  from,
  to,
  tone = "accent",
  zero,
}: IntervalProps) {
  const share = (value: number) => (100 * (value - from)) / (to - from || 1);
  return (
    <div className="range" style={{ color: `var(--${tone})` }} aria-hidden>
      {zero && <u style={{ left: `${share(0)}%` }} />}
      <i style={{ left: `${share(low)}%`, right: `${100 - share(high)}%` }} />
      <b style={{ left: `${share(mean)}%` }} />
    </div>
  );
}

/** A metric's mean with its range, and how many rows have each score. */
export function MetricCard({ metric }: { metric: Schemas["MetricTotal"] }) {
  const { score, overall, scored, missing, failed, bins } = metric;
  const name = useMetricName()(metric.name);
  const messages = useMessages();
  const formats = useFormats();
  const mean = useFormatMean();
  const most = Math.max(1, ...bins.map((bin) => bin.rows));
  const remarks = [
    score && failed > 0 && messages.countAsWorst(failed),
    score && failed > 0 && messages.meanOfScored(mean(score.mean)),
    score && messages.range(formats.figure(score.low), formats.figure(score.high)),
    score ? messages.scoredOn(scored) : messages.noScore,
    metric.lower_is_better && messages.lowerIsBetter,
  ];
  return (
    <figure className="card field metric" aria-label={name}>
      <figcaption className="row">
        <h2 className="grow clip">{name}</h2>
        {missing > 0 && <span className="badge warn">{messages.missingOn(missing)}</span>}
        <strong>{mean(overall)}</strong>
      </figcaption>
      <small>{remarks.filter(Boolean).join(" · ")}</small>
      {score && (
        <>
          {failed === 0 && (
            <ConfidenceInterval of={score} from={bins[0]?.start ?? 0} to={bins.at(-1)?.end ?? 1} />
          )}
          <ol>
            {bins.map(({ start, end, rows }) => (
              <li key={start} title={[...new Set([start, end])].map(formats.figure).join(" – ")}>
                <small className="muted">{rows > 0 && formats.number(rows)}</small>
                <b style={{ height: (64 * rows) / most }} />
                <small className="clip">{formats.figure(start)}</small>
              </li>
            ))}
          </ol>
        </>
      )}
    </figure>
  );
}
