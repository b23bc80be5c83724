/**
 * Fetches what the pickers offer. A change to a connection refreshes all that is under
 * "connections".
 */
import { skipToken, useQuery } from "@tanstack/react-query";
import { api } from "../../api/client";
import { fetchAllPages } from "../../api/queries";

const staleTime = 60_000;

export function useConnections() {
  return useQuery({
    queryKey: ["connections", { all: true }],
    queryFn: () =>
      fetchAllPages((cursor) => api.GET("/api/v1/connections", { params: { query: { cursor } } })),
  });
}

export function useModels(connection: unknown) {
  const path = { name: String(connection) };
  const page = (cursor?: string) =>
    api.GET("/api/v1/connections/{name}/models", { params: { path, query: { cursor } } });
  return useQuery({
    queryKey: ["connections", connection, "all-models"],
    queryFn: connection ? () => fetchAllPages(page) : skipToken,
    staleTime,
  });
}

export function useRemoteTools(connection: unknown) {
  const params = { path: { name: String(connection) } };
  const page = () => api.GET("/api/v1/connections/{name}/tools", { params });
  return useQuery({
    queryKey: ["connections", connection, "all-tools"],
    queryFn: connection ? () => fetchAllPages(page) : skipToken,
    staleTime,
  });
}

export function useTables(enabled = true) {
  return useQuery({
    enabled,
    queryKey: ["tables", "", "all"],
    queryFn: () =>
      fetchAllPages((cursor) => api.GET("/api/v1/tables", { params: { query: { cursor } } })),
  });
}

export function useWorkflows() {
  return useQuery({
    queryKey: ["workflows", { all: true }],
    queryFn: () =>
      fetchAllPages((cursor) => api.GET("/api/v1/workflows", { params: { query: { cursor } } })),
  });
}
