import { Badge } from "../ui/states";
import { useRequests } from "./useRequests";

export function PendingCount() {
  const count = useRequests("pending").data?.length;
  if (!count) return null;
  return <Badge tone="warn">{count > 9 ? "9+" : count}</Badge>;
}
