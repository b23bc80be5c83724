import { api } from "../api/client";
import { usePagedList } from "../api/queries";

export const REQUESTS_POLL_MS = 5000;

/**
 * The pending approval requests. The inbox and its badge read the same list, so they cannot
 * disagree.
 */
export function usePendingApprovals(status: "pending" | undefined, workflow?: string) {
  const query = { status, workflow, standalone_questions: true, limit: 20 };
  return usePagedList(
    ["approvals", "list", query],
    (cursor) => api.GET("/api/v1/approvals", { params: { query: { ...query, cursor } } }),
    REQUESTS_POLL_MS,
  );
}
