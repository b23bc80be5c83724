import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { api, Problem, read, type Schemas } from "../api/client";
import { invalidator, LIVE_QUERY, queryClient } from "../api/queries";
import { useSession } from "../auth/session";
import { fetchConnection } from "../connections/useConsent";
import { ErrorMessage, Loading } from "../ui/states";
import { ApprovalCard } from "./ApprovalCard";
import type { Decision } from "./DecisionForm";
import { useMessages } from "./messages";
import { starterOf } from "./starter";
import { REQUESTS_POLL_MS } from "./usePendingApprovals";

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

/** An approval request for a member to decide, updated when someone else decides it. */
export function LiveApproval({ id, seen, listed, onDecided, children }: Props) {
  const { user, may } = useSession();
  const queryKey = ["approvals", "one", id];
  const params = { path: { approval: id } };
  const { data, error, refetch } = useQuery({
    queryKey,
    queryFn: () => read(api.GET("/api/v1/approvals/{approval}", { params })),
    // A verdict is final. A request that was withdrawn is asked again if its run is retried.
    enabled: ({ state }) => !(listed || state.data?.verdict),
    meta: LIVE_QUERY.meta,
    refetchInterval: ({ state }) => !isRunDeleted(state.error) && REQUESTS_POLL_MS,
  });
  const known = listed && !data?.verdict ? seen : (data ?? seen);
  if (!known) return error ? <ErrorMessage error={error} onRetry={() => refetch()} /> : <Loading />;
  const request: ApprovalRequest =
    isRunDeleted(error) && !known.verdict ? { ...known, status: "withdrawn" } : known;

  const { role = "approver", members = [], visitor } = request.approvers;
  const named = members.some((each) => [user.id, user.email].includes(each.toLowerCase()));
  const allowed =
    (visitor && request.started_by?.id === user.id) || (may(role) && (named || !members.length));

  async function decide(body: Decision) {
    const decided = await read(api.POST("/api/v1/approvals/{approval}", { params, body }));
    await queryClient.cancelQueries({ queryKey });
    queryClient.setQueryData(queryKey, decided);
    await Promise.all([invalidator("approvals")(), onDecided?.()]);
  }
  return (
    <ApprovalCard request={request} onDecide={allowed ? decide : undefined}>
      {children}
      <Asker actor={request.started_by} />
      {request.connection && (
        <UsedConnection name={request.connection} isOpen={request.status === "pending"} />
      )}
    </ApprovalCard>
  );
}

/** A tool may act for this person without naming them in its arguments. */
function Asker({ actor }: { actor: ApprovalRequest["started_by"] }) {
  const messages = useMessages();
  const name = starterOf(actor);
  if (!name) return null;
  return (
    <p className="muted" style={{ overflowWrap: "anywhere" }}>
      {messages.askedBy} <b>{name}</b>
    </p>
  );
}

/** Says where a call goes. The address is today's, so a request that has ended shows none. */
function UsedConnection({ name, isOpen }: { name: string; isOpen: boolean }) {
  const messages = useMessages();
  const { data } = useQuery({
    ...LIVE_QUERY,
    queryKey: ["connections", name, "view"],
    queryFn: () => fetchConnection(name),
    enabled: isOpen,
  });
  return (
    <p className="muted" style={{ overflowWrap: "anywhere" }}>
      {messages.connection} <b>{name}</b> {isOpen && data?.base_url}
    </p>
  );
}

/** True if the request's run was deleted. */
function isRunDeleted(error: Error | null): boolean {
  return error instanceof Problem && error.status === 404;
}
