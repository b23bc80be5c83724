import type { Schemas } from "../api/client";
import { Badge } from "../ui/states";
import { useFormats } from "../ui/words";
import { useMetricName } from "./useMetricName";
import { useWords } from "./words";

type Score = Schemas["Score"];

/** A score that could not be had is "missing". One that does not apply is a dash. */
export function ScoreValue({ of: score }: { of?: Score }) {
  const words = useWords();
  const formats = useFormats();
  if (!score) return "–";
  if (score.value === null) return <Badge tone="warn">{words.missing}</Badge>;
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
