import createClient from "openapi-fetch";
import type { components, paths } from "./schema";

export type Schemas = components["schemas"];

/** A refusal by the server or, with the code `unreachable`, no answer from it. */
export class Problem extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    detail: string,
    readonly findings: Schemas["Finding"][] = [],
  ) {
    super(detail);
  }
}

let csrfToken = "";

export function setCsrfToken(token: string) {
  csrfToken = token;
}

/** Throws a `Problem` for anything but a success. */
export async function send(request: Request): Promise<Response> {
  if (request.method !== "GET") request.headers.set("X-CSRF-Token", csrfToken);
  const response = await fetch(request).catch((error: Error) => {
    throw request.signal.aborted ? error : new Problem(0, "unreachable", error.message);
  });
  if (response.ok) return response;
  // A proxy in front may answer in its own words.
  const body: Partial<Schemas["Problem"]> = await response.json().catch(() => ({}));
  const detail = body.detail ?? response.statusText;
  throw new Problem(response.status, body.code ?? "unreachable", detail, body.errors ?? []);
}

export const api = createClient<paths>({ fetch: send });

/** The body of a call's answer: `await read(api.GET("/api/v1/runs"))`. */
export async function read<Data>(call: Promise<{ data?: Data }>): Promise<Data> {
  return (await call).data as Data;
}
