import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { api, Problem, read, type Schemas } from "../api/client";
import { LIVE, queries, refreshing } from "../api/queries";
import { useSession } from "../auth/session";
import { Failure, Loading } from "../ui/states";
import { ApprovalCard } from "./ApprovalCard";
import type { Decision } from "./DecisionForm";
import { REQUESTS_POLL_MS } from "./useRequests";

type ApprovalRequest = Schemas["ApprovalRequest"];
type Props = {
  id: string;
  /** What a list last said of it. */
  seen?: ApprovalRequest;
  /** That list still has it, and keeps it up to date. */
  listed?: boolean;
  onDecided?: () => unknown;
  children?: ReactNode;
};

/** A request, for a member to decide. It follows what others decide. */
export function Request({ id, seen, listed, onDecided, children }: Props) {
  const { user, may } = useSession();
  const queryKey = ["approvals", "one", id];
  const params = { path: { approval: id } };
  const { data, error, refetch } = useQuery({
    queryKey,
    queryFn: () => read(api.GET("/api/v1/approvals/{approval}", { params })),
    // A verdict is final. A request that was withdrawn is asked again if its run is retried.
    enabled: ({ state }) => !(listed || state.data?.verdict),
    meta: LIVE.meta,
    refetchInterval: ({ state }) => !isGone(state.error) && REQUESTS_POLL_MS,
  });
  const known = listed && !data?.verdict ? seen : (data ?? seen);
  if (!known) return error ? <Failure error={error} onRetry={() => refetch()} /> : <Loading />;
  const request: ApprovalRequest =
    isGone(error) && !known.verdict ? { ...known, status: "withdrawn" } : known;

  const { role = "approver", members = [], visitor } = request.approvers;
  const named = members.some((each) => [user.id, user.email].includes(each.toLowerCase()));
  const allowed =
    (visitor && request.started_by?.id === user.id) || (may(role) && (named || !members.length));

  async function decide(body: Decision) {
    const decided = await read(api.POST("/api/v1/approvals/{approval}", { params, body }));
    await queries.cancelQueries({ queryKey });
    queries.setQueryData(queryKey, decided);
    await Promise.all([refreshing("approvals")(), onDecided?.()]);
  }
  return (
    <ApprovalCard request={request} onDecide={allowed ? decide : undefined}>
      {children}
    </ApprovalCard>
  );
}

/** Its run was deleted. */
function isGone(error: Error | null): boolean {
  return error instanceof Problem && error.status === 404;
}
