/** Reads and changes the settings of single sign-on. */
import { api, read, type Schemas } from "../api/client";
import { invalidator, queryClient, SESSION_KEY } from "../api/queries";

export type View = Schemas["SsoView"];
export type Settings = Required<Schemas["SsoSettings"]>;

export const SSO_KEY = ["sso"];

export async function refresh() {
  await Promise.all([invalidator(...SSO_KEY)(), invalidator("sign-in-methods")()]);
  // The change may have ended this very session.
  queryClient.invalidateQueries({ queryKey: SESSION_KEY });
}

/** Changes some settings. It is refused if someone else has changed any since `seen` was read. */
export async function save(seen: View, changes: Partial<Schemas["SsoChange"]>) {
  const body = { ...(seen.settings as Settings), ...changes, revision: seen.revision };
  await read(api.PUT("/api/v1/platform/sso", { body }));
  await refresh();
}
