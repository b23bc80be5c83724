/** Gets the signed identity of the host site's user, from wherever the site offers it. */
import type { Identity } from "./protocol";

type Given = string | null | undefined;
/** A token, nobody, or a function that gives a fresh token each time. */
export type IdentitySource = Given | (() => Given | Promise<Given>);

const PATIENCE_MS = 15_000;

export function sourceIn({ dataset }: HTMLElement): IdentitySource {
  const { identity, identityUrl } = dataset;
  if (!identityUrl) return identity;
  return async () => {
    const response = await fetch(identityUrl, { cache: "no-store", credentials: "include" });
    // A site sends those who are not signed in to its sign-in page, or refuses them.
    const isPage = response.redirected && response.headers.get("Content-Type")?.includes("html");
    if (isPage || [401, 403].includes(response.status)) return null;
    if (!response.ok) throw new Error(`data-identity-url answered ${response.status}`);
    return response.text();
  };
}

export async function identityFrom(source: IdentitySource): Promise<Identity> {
  try {
    const late = new Promise<never>((_, reject) => {
      setTimeout(reject, PATIENCE_MS, new Error("it took too long"));
    });
    const given = await Promise.race([late, typeof source === "function" ? source() : source]);
    const token = given?.trim() || null;
    if (token && !/^[\w-]+\.[\w-]+\.[\w-]*$/.test(token)) throw new Error("it is not a JWT");
    return token;
  } catch (error) {
    console.error("Sabar: the chat got no identity from this site.", error);
    return undefined;
  }
}
