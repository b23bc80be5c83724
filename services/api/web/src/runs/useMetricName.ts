import { useLabels } from "../editor/settings/labels";

const TYPES = [
  "correctness",
  "helpfulness",
  "exact_match",
  "similarity",
  "tools_used",
  "expression",
];

/** Gives a metric's display name: its author's, or else its type as the form words it. */
export function useMetricName() {
  const labels = useLabels();
  return (name: string) => (TYPES.includes(name) ? labels.choice(name) : name);
}
