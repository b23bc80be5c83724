import { replaceEqualDeep, useMutation, useQuery } from "@tanstack/react-query";
import { useRef } from "react";
import { api, read, type Schemas } from "../api/client";
import { LIVE_QUERY, POLL_MS } from "../api/queries";
import { usePreferences } from "../ui/preferences";

type Run = Schemas["Run"];

interface Loaded {
  run: Run;
  steps: Schemas["StepView"][];
  pages: number;
  /** Of the steps' errors. */
  language: string;
  /** Null once every step is there. */
  cursor?: string | null;
}

/** How often a run is refetched, by status. Someone else may retry a run that has failed. */
const POLL_INTERVALS: Partial<Record<Run["status"], number>> = {
  queued: 1500,
  running: 1500,
  waiting: 4000,
  failed: POLL_MS,
};

/** A run that is slow to read is read less often, so that an open page cannot load the server. */
const RESTS_A_READ = 4;
const LONGEST_REST_MS = 60_000;

/**
 * Follows a run and its first pages of steps. One page holds all the steps of most runs. Those of a
 * long loop may not fit in a browser, so `more` adds a page at a time.
 */
export function useRunWithSteps(id: string) {
  const wanted = useRef(1);
  const took = useRef(0);
  const query = useQuery({
    queryKey: ["run", id],
    async queryFn({ client, queryKey }) {
      const began = performance.now();
      const loaded = await load(id, wanted.current, client.getQueryData(queryKey));
      took.current = performance.now() - began;
      return loaded;
    },
    meta: LIVE_QUERY.meta,
    refetchInterval: ({ state }) => (state.data ? pollInterval(state.data, took.current) : 4000),
  });
  const more = useMutation({
    mutationFn() {
      wanted.current = (query.data?.pages ?? 0) + 1;
      return query.refetch();
    },
  });
  return { query, more };
}

function pollInterval({ run, pages, cursor }: Loaded, took: number): number | false {
  // A large run's own values can take tens of megabytes: too much to watch for a retry.
  if (run.ended_at && (pages > 1 || cursor !== null)) return false;
  const usual = POLL_INTERVALS[run.status];
  return usual ? Math.max(usual, Math.min(took * RESTS_A_READ, LONGEST_REST_MS)) : false;
}

async function load(id: string, pages: number, before?: Loaded): Promise<Loaded> {
  const path = { run_id: id };
  const { language } = usePreferences.getState();
  // The run comes first, so that the steps of one that has ended are all there.
  const run = await read(api.GET("/api/v1/runs/{run_id}", { params: { path } }));
  // A page can take 32 MB, so those of a run that has ended are read once.
  const isSame = before?.language === language && replaceEqualDeep(before.run, run) === before.run;
  let loaded: Loaded = isSame && run.ended_at ? before : { run, language, steps: [], pages: 0 };
  while (loaded.pages < pages && loaded.cursor !== null) {
    const params = { path, query: { cursor: loaded.cursor } };
    const { items, next } = await read(api.GET("/api/v1/runs/{run_id}/steps", { params }));
    loaded = {
      ...loaded,
      steps: loaded.steps.concat(items),
      pages: loaded.pages + 1,
      cursor: next,
    };
  }
  return loaded;
}
