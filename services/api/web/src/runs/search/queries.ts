import { useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import { api, read } from "../../api/client";
import { LIVE_QUERY } from "../../api/queries";
import type { RunFilter } from "./filter";

/** Long enough to read a run and come back to the same list. */
const KEPT = { gcTime: 30 * 60_000, meta: LIVE_QUERY.meta };

export function useFoundRuns(filter: RunFilter) {
  const query = useInfiniteQuery({
    ...KEPT,
    queryKey: ["runs", filter],
    queryFn: ({ pageParam: cursor, signal }) =>
      read(api.GET("/api/v1/runs", { params: { query: { ...filter, cursor } }, signal })),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (last) => last.next,
    refetchInterval: filter.q || filter.tag ? 15_000 : 5000,
  });
  const { data, hasNextPage, isFetching, isError, fetchNextPage } = query;
  const rows = data?.pages.flatMap((page) => page.items);
  // A slow search answers with what it has so far, which may be nothing.
  const searchesOn = hasNextPage && rows?.length === 0;
  useEffect(() => {
    if (searchesOn && !isFetching && !isError) fetchNextPage();
  }, [searchesOn, isFetching, isError, fetchNextPage]);
  return { ...query, data: searchesOn ? undefined : rows, notes: data?.pages[0]?.notes ?? [] };
}

/** Replaced failures are left out unless the filter asks for them: they need nothing more. */
export function useFailureGroups(filter: RunFilter) {
  const query = { replaced: false, ...filter };
  return useQuery({
    ...KEPT,
    queryKey: ["runs", "failures", query],
    queryFn: ({ signal }) => read(api.GET("/api/v1/runs/failures", { params: { query }, signal })),
    refetchInterval: 15_000,
  });
}
