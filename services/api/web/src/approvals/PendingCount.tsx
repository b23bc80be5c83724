import { Badge } from "../ui/states";
import { usePendingApprovals } from "./usePendingApprovals";

export function PendingCount() {
  const count = usePendingApprovals("pending").data?.length;
  if (!count) return null;
  return <Badge tone="warn">{count > 9 ? "9+" : count}</Badge>;
}
