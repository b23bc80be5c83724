/** Gives a POST the key of an identical one whose outcome is still unknown. */

/** `crypto.randomUUID` exists only on HTTPS and on this machine. */
export function randomId(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(12));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

type Try = { url: string; content: string; key: string };
let unsettled: Try[] = [];

function describe(body: unknown): unknown {
  if (body instanceof File) return [body.name, body.size, body.lastModified];
  return body instanceof FormData ? [...body].map(([name, part]) => [name, describe(part)]) : body;
}

export function keyFor(url: string, body: unknown): string {
  const content = JSON.stringify(describe(body) ?? null);
  const earlier = unsettled.find((each) => each.url === url && each.content === content);
  if (earlier) return earlier.key;
  const key = randomId();
  unsettled.push({ url, content, key });
  return key;
}

/** The server has answered, so the next request like this one is meant as a new one. */
export function settle(key: string | null) {
  unsettled = unsettled.filter((each) => each.key !== key);
}

/** Once a thing is changed or deleted, making it again is no repeat, though the first reply was lost. */
export function settleAfterChange(url: string) {
  const collection = (address: string) => new URL(address).pathname.split("/")[3];
  unsettled = unsettled.filter((each) => collection(each.url) !== collection(url));
}
