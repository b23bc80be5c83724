import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { api, read, type Schemas } from "../api/client";
import { refreshing } from "../api/queries";
import { useSession } from "../auth/session";
import { Loaded } from "../ui/states";
import { ApprovalCard, type Decision } from "./ApprovalCard";

type Props = { onDecided?: () => unknown; children?: ReactNode };

/** A request by its id, for a member to decide. */
export function Request({ id, ...rest }: Props & { id: string }) {
  const query = useQuery({
    queryKey: ["approvals", "one", id],
    queryFn: () =>
      read(api.GET("/api/v1/approvals/{approval}", { params: { path: { approval: id } } })),
  });
  return <Loaded query={query}>{(request) => <Decidable request={request} {...rest} />}</Loaded>;
}

export function Decidable(props: Props & { request: Schemas["ApprovalRequest"] }) {
  const { request, onDecided, children } = props;
  const { user, may } = useSession();
  const { role = "approver", members = [], visitor } = request.approvers;
  const named = members.some((each) => [user.id, user.email].includes(each.toLowerCase()));
  const allowed =
    (visitor && request.started_by?.id === user.id) || (may(role) && (named || !members.length));

  async function decide(body: Decision) {
    const params = { path: { approval: request.id } };
    await api.POST("/api/v1/approvals/{approval}", { params, body });
    await Promise.all([refreshing("approvals")(), onDecided?.()]);
  }
  return (
    <ApprovalCard request={request} onDecide={allowed ? decide : undefined}>
      {children}
    </ApprovalCard>
  );
}
