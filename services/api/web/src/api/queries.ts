import {
  focusManager,
  MutationCache,
  QueryCache,
  QueryClient,
  type QueryKey,
  useInfiniteQuery,
} from "@tanstack/react-query";
import { toast } from "sonner";
import { Problem, read } from "./client";

export const SESSION = ["session"];

/** How often a page that is in view reads again what others can change. */
export const POLL_MS = 10_000;

// Of two windows side by side, neither is ever hidden.
addEventListener("focus", () => focusManager.onFocus());

/** The session may have ended, or its role may have changed. */
function checkSession(error: Error) {
  if (error instanceof Problem && [401, 403].includes(error.status)) {
    queries.invalidateQueries({ queryKey: SESSION }, { cancelRefetch: false });
  }
}

export const queries: QueryClient = new QueryClient({
  queryCache: new QueryCache({ onError: checkSession }),
  mutationCache: new MutationCache({
    onError(error, _variables, _result, mutation) {
      checkSession(error);
      // Someone else changed the thing, or the change may have been made though no answer came.
      if (error instanceof Problem && [0, 404, 409].includes(error.status)) {
        queries.invalidateQueries({ predicate: (query) => query.meta?.live === true });
      }
      if (!mutation.meta?.showsFailure) toast.error(error.message);
    },
  }),
  defaultOptions: {
    queries: {
      // Sabar may be on this very machine, where being offline says nothing.
      networkMode: "always",
      retry: (tries, error) =>
        tries < 2 && error instanceof Problem && [0, 503].includes(error.status),
    },
    mutations: { networkMode: "always" },
  },
});

/** For a query's options: it follows what others change, and is read again after a conflict. */
export const LIVE = { refetchInterval: POLL_MS, meta: { live: true } };

type Page<Item> = { items: Item[]; next?: string | null };

/** A list of the API, a page at a time. Its `data` holds the items so far. */
export function useList<Item>(
  queryKey: QueryKey,
  page: (cursor: string | undefined) => Promise<{ data?: Page<Item> }>,
  refetchInterval: number | false = POLL_MS,
) {
  return useInfiniteQuery({
    meta: refetchInterval ? LIVE.meta : undefined,
    queryKey,
    queryFn: ({ pageParam }) => read(page(pageParam)),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (last) => last.next,
    select: (data) => data.pages.flatMap((each) => each.items),
    refetchInterval,
  });
}

export async function everyPage<Item>(
  page: (cursor: string | undefined) => Promise<{ data?: Page<Item> }>,
): Promise<Item[]> {
  const items: Item[] = [];
  let cursor: string | undefined;
  do {
    const found = await read(page(cursor));
    items.push(...found.items);
    cursor = found.next ?? undefined;
  } while (cursor);
  return items;
}

/** For a change's `.then`: resolves once the lists under this key show it. */
export function refreshing(...queryKey: QueryKey) {
  return () => queries.invalidateQueries({ queryKey });
}
