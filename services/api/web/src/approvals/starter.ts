import type { Schemas } from "../api/client";

/**
 * Names the person who started a run, or nobody for a key or an anonymous visitor. Someone in a
 * channel chooses their own name, so it is quoted, and followed by their account.
 */
export function starterOf(actor: Schemas["Actor"] | null | undefined): string | undefined {
  if (actor?.kind === "user") return actor.email ? `${actor.name} (${actor.email})` : actor.name;
  const [, channel, id] = actor?.id.match(/^(?:@[^:]*:)?([^:]+):[^:]*:(.+)$/s) ?? [];
  if (actor?.kind !== "visitor" || !id) return undefined;
  return `${JSON.stringify(visible(actor.name.slice(0, 60)))} (${channel}, ${visible(id)})`;
}

/** Without the signs that could hide or reorder what follows. */
function visible(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, "");
}
