/** Saves a connection's form. Only what was changed is sent, so a colleague's change stays. */
import { api, read, type Schemas } from "../api/client";
import { PROVIDERS, type Provider } from "./providers";

type Connection = Schemas["Connection"];
type Given = Record<string, string>;

export function isNewAddress(stored: Connection, address: string): boolean {
  return address.trim().replace(/\/+$/, "") !== (stored.base_url ?? "");
}

export function saveFields(provider: Provider, stored: Connection | undefined, given: Given) {
  const { extras = [], serves } = PROVIDERS[provider];
  const limits = serves ? (["max_concurrency", "requests_per_minute"] as const) : [];
  const moves = !stored || isNewAddress(stored, given.base_url ?? "");
  const changed = [
    ...extras.map((each) => [each, given[each] || null] as const),
    ...limits.map((each) => [each, Number(given[each]) || null] as const),
    // A new address drops the host key, unless the one that the form shows is sent with it.
  ].filter(([each, value]) => value !== (stored?.[each] ?? null) || (moves && each === "host_key"));
  const body: Schemas["ConnectionChange"] = {
    ...Object.fromEntries(changed),
    base_url: (moves && given.base_url) || undefined,
    secret: given.secret || undefined,
  };
  if (stored) return read(api.PATCH("/api/v1/connections/{name}", { params: at(stored), body }));
  const name = given.name ?? "";
  return read(api.POST("/api/v1/connections", { body: { ...body, name, provider } }));
}

/** A box that still stands as in `shown` leaves that right as it is stored now. */
export async function saveAllowance(
  saved: Connection,
  shown: Connection | undefined,
  given: Given,
) {
  const wanted = (right: "private" | "http") =>
    right in given === shown?.allowance[right] ? saved.allowance[right] : right in given;
  const body = { private: wanted("private"), http: wanted("http") };
  if (body.private === saved.allowance.private && body.http === saved.allowance.http) return;
  await api.PUT("/api/v1/connections/{name}/allowance", { params: at(saved), body });
}

/** A secret or an allowance must not go to an address that someone else has set meanwhile. */
function at({ name, base_url }: Connection) {
  return { path: { name }, query: { seen_at: base_url ?? undefined } };
}
