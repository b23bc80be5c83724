import {
  MutationCache,
  QueryCache,
  QueryClient,
  type QueryKey,
  useInfiniteQuery,
} from "@tanstack/react-query";
import { toast } from "sonner";
import { Problem, read } from "./client";

export const SESSION = ["session"];

/** The session may have ended, or another tab may have changed its organisation. */
function checkSession(error: Error) {
  if (error instanceof Problem && ["unauthenticated", "csrf_failed"].includes(error.code)) {
    queries.invalidateQueries({ queryKey: SESSION }, { cancelRefetch: false });
  }
}

export const queries: QueryClient = new QueryClient({
  queryCache: new QueryCache({ onError: checkSession }),
  mutationCache: new MutationCache({
    onError(error, _variables, _result, mutation) {
      checkSession(error);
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

type Page<Item> = { items: Item[]; next?: string | null };

/** A list of the API, a page at a time. Its `data` holds the items so far. */
export function useList<Item>(
  queryKey: QueryKey,
  page: (cursor: string | undefined) => Promise<{ data?: Page<Item> }>,
  refetchInterval?: number,
) {
  return useInfiniteQuery({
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
