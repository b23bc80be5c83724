import { api } from "../api/client";
import { useList } from "../api/queries";

export const REQUESTS_POLL_MS = 5000;

/** The inbox and its badge read the same list, so they cannot disagree. */
export function useRequests(status: "pending" | undefined, workflow?: string) {
  const query = { status, workflow, standalone_questions: true, limit: 20 };
  return useList(
    ["approvals", "list", query],
    (cursor) => api.GET("/api/v1/approvals", { params: { query: { ...query, cursor } } }),
    REQUESTS_POLL_MS,
  );
}
