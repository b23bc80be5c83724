import { queryOptions } from "@tanstack/react-query";
import { api, read } from "../api/client";

export function versionQuery(name: string, version: number) {
  const params = { path: { name, version } };
  return queryOptions({
    queryKey: ["version", name, version],
    queryFn: () => read(api.GET("/api/v1/workflows/{name}/versions/{version}", { params })),
  });
}
