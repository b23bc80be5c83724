/** The filter of the list of runs, which lives in the page's address. */
import { useMemo } from "react";
import { useSearchParams } from "react-router";
import type { paths } from "../../api/schema";

export type RunFilter = NonNullable<paths["/api/v1/runs/failures"]["get"]["parameters"]["query"]>;

/** Those that the form keeps behind “More filters”, and shows as chips once they are set. */
export const FURTHER = [
  "since",
  "until",
  "tag",
  "error",
  "node",
  "version",
  "conversation",
  "id",
  "replaced",
] as const;

const NAMES = ["q", "workflow", "status", ...FURTHER] as const;

export type Name = (typeof NAMES)[number];
export type Changes = Partial<Record<Name, string | string[] | undefined>>;

/** A wrong value is passed on for the server to refuse. Dropping it would widen the filter. */
function filterOf(params: URLSearchParams): RunFilter {
  const given = NAMES.flatMap((name) => {
    const values = params.getAll(name).filter(Boolean);
    return values.length ? [[name, name === "tag" ? values : typed(name, values[0] ?? "")]] : [];
  });
  return Object.fromEntries(given);
}

function typed(name: Name, text: string): string | number | boolean {
  if (name === "version" && /^\d{1,9}$/.test(text)) return Number(text);
  if (name === "replaced" && (text === "true" || text === "false")) return text === "true";
  return text;
}

export function changed(params: URLSearchParams, changes: Changes): URLSearchParams {
  const next = new URLSearchParams(params);
  for (const [name, value] of Object.entries(changes)) {
    next.delete(name);
    for (const each of new Set([value ?? []].flat())) if (each) next.append(name, each);
  }
  return next;
}

export function useRunFilter() {
  const [params, setParams] = useSearchParams();
  const filter = useMemo(() => filterOf(params), [params]);
  /** Each change is a step that Back undoes. */
  function change(changes: Changes) {
    const next = changed(params, changes);
    if (String(next) !== String(params)) setParams(next);
  }
  return { filter, params, change, clear: () => setParams({}) };
}
