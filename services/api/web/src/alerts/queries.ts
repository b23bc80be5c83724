import { api, read, type Schemas } from "../api/client";
import { invalidator } from "../api/queries";

export type RuleView = Schemas["AlertRuleView"];
export type Rule = Schemas["AlertRule"];
export type Incident = Schemas["AlertIncident"];

export const refreshAlerts = invalidator("alerts");

/** Stores a rule, unless someone has changed it since that revision. 0 is for a new one. */
export function saveRule(name: string, revision: number, body: Rule) {
  const params = { path: { name }, query: { revision } };
  return read(api.PUT("/api/v1/alerts/{name}", { params, body })).then(refreshAlerts);
}

export function targetName({ connection, to }: { connection: string; to?: string | null }) {
  return to ? `${to} (${connection})` : connection;
}
