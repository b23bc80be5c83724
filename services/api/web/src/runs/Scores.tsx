import type { Schemas } from "../api/client";
import { useFormats } from "../ui/messages";
import { Badge } from "../ui/states";
import { useMessages } from "./messages";
import { useMetricName } from "./useMetricName";

type Score = Schemas["Score"];

/**
 * Shows one score. A score that could not be had is "missing". One that does not apply is a dash.
 */
export function ScoreValue({ of: score }: { of?: Score }) {
  const messages = useMessages();
  const formats = useFormats();
  if (!score) return "–";
  if (score.value === null) return <Badge tone="warn">{messages.missing}</Badge>;
  return <b>{formats.figure(score.value)}</b>;
}

export function Scores({ scores }: { scores: Record<string, Score> }) {
  const metricName = useMetricName();
  return Object.entries(scores).map(([name, score]) => (
    <p key={name} className="score">
      {metricName(name)} <ScoreValue of={score} /> <span className="muted">{score.reason}</span>
    </p>
  ));
}
