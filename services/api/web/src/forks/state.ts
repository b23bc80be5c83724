import { isRecord, parseJson } from "../api/json";

type State = Record<string, unknown>;

/**
 * Returns the edited values only, so that each item of a split keeps its own. Null if the text is
 * no object.
 */
export function stateEdits(text: string, found: State): State | null {
  let typed: unknown;
  try {
    typed = parseJson(text);
  } catch {
    return null;
  }
  if (!isRecord(typed)) return null;
  const removed = Object.keys(found).map((name) => [name, null]);
  const all = Object.entries({ ...Object.fromEntries(removed), ...typed });
  return Object.fromEntries(
    all.filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(found[name])),
  );
}
