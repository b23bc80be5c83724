import { useQuery } from "@tanstack/react-query";
import { api, read } from "../api/client";
import { LIVE_QUERY } from "../api/queries";
import { Badge } from "../ui/states";

/** Counts the open incidents, and the rules whose alerts do not get through. */
export function AlertCount() {
  const { data } = useQuery({
    ...LIVE_QUERY,
    queryKey: ["alerts", "counts"],
    queryFn: () => read(api.GET("/api/v1/incidents/counts")),
  });
  const count = data ? data.open_incidents + data.undelivered_rules : 0;
  return count > 0 && <Badge tone="bad">{count > 9 ? "9+" : count}</Badge>;
}
