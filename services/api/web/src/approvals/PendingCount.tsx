import { useQuery } from "@tanstack/react-query";
import { api, read } from "../api/client";
import { Badge } from "../ui/states";

const query = { status: "pending", limit: 9 } as const;

export function PendingCount() {
  const { data } = useQuery({
    queryKey: ["approvals", "count"],
    queryFn: () => read(api.GET("/api/v1/approvals", { params: { query } })),
    refetchInterval: 15_000,
  });
  if (!data?.items.length) return null;
  return <Badge tone="warn">{`${data.items.length}${data.next ? "+" : ""}`}</Badge>;
}
