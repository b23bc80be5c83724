/** Idempotency keys: a POST reuses the key of an identical one whose outcome is still unknown. */

/** A random id. `crypto.randomUUID` exists only on HTTPS and on this machine. */
export function randomId(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(12));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

type PendingRequest = { url: string; content: string; key: string };
let pending: PendingRequest[] = [];

function describe(body: unknown): unknown {
  if (body instanceof File) return [body.name, body.size, body.lastModified];
  return body instanceof FormData ? [...body].map(([name, part]) => [name, describe(part)]) : body;
}

export function idempotencyKeyFor(url: string, body: unknown): string {
  const content = JSON.stringify(describe(body) ?? null);
  const earlier = pending.find((each) => each.url === url && each.content === content);
  if (earlier) return earlier.key;
  const key = randomId();
  pending.push({ url, content, key });
  return key;
}

/** Forgets a key once the server has answered, so that the next such request counts as new. */
export function releaseKey(key: string | null) {
  pending = pending.filter((each) => each.key !== key);
}

/**
 * Forgets the keys that created a thing once it is changed or deleted: creating it again is then no
 * repeat, even if the first reply was lost.
 */
export function releaseKeysAfterChange(url: string) {
  const collection = (address: string) => new URL(address).pathname.split("/")[3];
  pending = pending.filter((each) => collection(each.url) !== collection(url));
}
