import { useLabels } from "../editor/settings/labels";

const TYPES = [
  "correctness",
  "helpfulness",
  "exact_match",
  "similarity",
  "tools_used",
  "expression",
];

/** A metric that its author did not name bears its type, which is worded as in the form. */
export function useMetricName() {
  const labels = useLabels();
  return (name: string) => (TYPES.includes(name) ? labels.choice(name) : name);
}
