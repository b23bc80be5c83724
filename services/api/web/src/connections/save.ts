/** Saves a connection's fields and its allowance. */
import { api, read, type Schemas } from "../api/client";
import type { Connection } from "./formValues";

type Fields = Record<string, unknown>;

export function createConnection(name: string, provider: string, fields: Fields) {
  const body = { ...fields, name, provider } as Schemas["NewConnection"];
  return read(api.POST("/api/v1/connections", { body }));
}

export function changeConnection(stored: Connection, fields: Fields) {
  const body = fields as Schemas["ConnectionChange"];
  return read(api.PATCH("/api/v1/connections/{name}", { params: atAddress(stored), body }));
}

/** Saves the allowance's boxes. One that is still as in `shown` keeps its stored value. */
export async function saveAllowance(
  saved: Connection,
  shown: Connection | undefined,
  given: Record<string, string>,
) {
  const wanted = (right: "private" | "http") =>
    right in given === shown?.allowance[right] ? saved.allowance[right] : right in given;
  const body = { private: wanted("private"), http: wanted("http") };
  if (body.private === saved.allowance.private && body.http === saved.allowance.http) return;
  await api.PUT("/api/v1/connections/{name}/allowance", { params: atAddress(saved), body });
}

/** A secret or an allowance must not go to an address that someone else has set meanwhile. */
function atAddress({ name, address }: Connection) {
  return { path: { name }, query: { seen_at: address ?? undefined } };
}
