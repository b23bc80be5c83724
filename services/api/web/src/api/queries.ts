/** The React Query client, and helpers for the API's paged lists. */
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

export const SESSION_KEY = ["session"];

/** How often a page that is in view reads again what others can change. */
export const POLL_MS = 10_000;

// Of two windows side by side, neither is ever hidden.
addEventListener("focus", () => focusManager.onFocus());

/**
 * Refetches the session after a 401 or 403. The session may have ended, or its role may have
 * changed.
 */
function checkSession(error: Error) {
  if (error instanceof Problem && [401, 403].includes(error.status)) {
    queryClient.invalidateQueries({ queryKey: SESSION_KEY }, { cancelRefetch: false });
  }
}

export const queryClient: QueryClient = new QueryClient({
  queryCache: new QueryCache({ onError: checkSession }),
  mutationCache: new MutationCache({
    onError(error, _variables, _result, mutation) {
      checkSession(error);
      // Someone else changed the thing, or the change may have been made though no answer came.
      if (error instanceof Problem && [0, 404, 409].includes(error.status)) {
        queryClient.invalidateQueries({ predicate: (query) => query.meta?.live === true });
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

/** Query options for data that others can change: polled, and refetched after a conflict. */
export const LIVE_QUERY = { refetchInterval: POLL_MS, meta: { live: true } };

type Page<Item> = { items: Item[]; next?: string | null };

/** A list of the API, a page at a time. Its `data` holds the items so far. */
export function usePagedList<Item>(
  queryKey: QueryKey,
  page: (cursor: string | undefined) => Promise<{ data?: Page<Item> }>,
  refetchInterval: number | false = POLL_MS,
) {
  return useInfiniteQuery({
    meta: refetchInterval ? LIVE_QUERY.meta : undefined,
    queryKey,
    queryFn: ({ pageParam }) => read(page(pageParam)),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (last) => last.next,
    select: (data) => data.pages.flatMap((each) => each.items),
    refetchInterval,
  });
}

export async function fetchAllPages<Item>(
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

/** Returns a function that refetches the queries under this key, for a mutation's `.then`. */
export function invalidator(...queryKey: QueryKey) {
  return () => queryClient.invalidateQueries({ queryKey });
}
