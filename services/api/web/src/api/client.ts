/** The typed client of Sabar's API, and the error that its calls throw. */
import createClient from "openapi-fetch";
import { isEmbedded } from "../ui/embedded";
import { commonMessages } from "../ui/messages";
import { usePreferences } from "../ui/preferences";
import { idempotencyKeyFor, releaseKey, releaseKeysAfterChange } from "./idempotency";
import { parseJson } from "./json";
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

const unreachable = (status = 0) =>
  new Problem(status, "unreachable", commonMessages().unreachable);

const ORGANISATION_KEY = "sabar.organisation";
let csrfToken = "";
let transport = (request: Request) => fetch(request);

/** Replaces `fetch`, for a page whose credentials are not cookies. */
export function setTransport(chosen: typeof transport) {
  transport = chosen;
}

export function setCsrfToken(token: string) {
  csrfToken = token;
}

/**
 * Sets the organisation that this window's requests name. It is kept through a reload, whatever
 * another window chooses.
 */
export function setOrganisation(org: string | null | undefined) {
  if (org) sessionStorage.setItem(ORGANISATION_KEY, org);
  else sessionStorage.removeItem(ORGANISATION_KEY);
}

/** A file's URL for a link or an image. It names the organisation, since those send no header. */
export function fileUrl(file: string): string {
  const query = new URLSearchParams({
    organisation: sessionStorage.getItem(ORGANISATION_KEY) ?? "",
  });
  return `/api/v1/files/${encodeURIComponent(file)}?${query}`;
}

/**
 * A request that carries the window's organisation and language and, for a POST, an idempotency
 * key.
 */
export class ApiRequest extends Request {
  constructor(url: RequestInfo | URL, init: RequestInit = {}) {
    super(url, init);
    const { headers, method } = this;
    const org = !isEmbedded && sessionStorage.getItem(ORGANISATION_KEY);
    if (org && !headers.has("Sabar-Organisation")) headers.set("Sabar-Organisation", org);
    headers.set("Accept-Language", usePreferences.getState().language);
    // Messages then come without the commands and variables that they give an operator.
    headers.set("Sabar-Hints", "off");
    if (method !== "GET") headers.set("X-CSRF-Token", csrfToken);
    if (method === "POST" && !headers.has("Idempotency-Key")) {
      headers.set("Idempotency-Key", idempotencyKeyFor(this.url, init.body));
    }
  }
}

/** Sends a request, and throws a `Problem` unless it succeeds. JSON is parsed without rounding. */
export async function send(request: ApiRequest): Promise<Response> {
  const lost = (error: Error): never => {
    throw request.signal.aborted ? error : unreachable();
  };
  const response = await transport(request).catch(lost);
  const isJson = /^application\/(problem\+)?json\b(?!-)/.test(
    response.headers.get("Content-Type") ?? "",
  );
  const text = isJson ? await response.text().catch(lost) : "";
  if (response.status < 500) releaseKey(request.headers.get("Idempotency-Key"));
  if (!response.ok) throw parseProblem(response.status, text);
  if (!["GET", "POST"].includes(request.method)) releaseKeysAfterChange(request.url);
  if (!text) return response;
  const read = new Response(text, response);
  // Without a length, openapi-fetch would pass over `json` and round the numbers.
  read.headers.set("Content-Length", String(text.length));
  return Object.assign(read, { json: async () => parseJson(text) });
}

function parseProblem(status: number, text: string): Problem {
  const { code, detail, errors } = parseJson<Partial<Schemas["Problem"]>>(text || "{}");
  if (code && detail) return new Problem(status, code, detail, errors ?? []);
  // A proxy in front answered in its own words.
  if (status === 413) return new Problem(status, "too_large", commonMessages().tooLargeForProxy);
  return unreachable(status);
}

export const api = createClient<paths>({ fetch: send, Request: ApiRequest });

/** The body of a call's answer: `await read(api.GET("/api/v1/runs"))`. */
export async function read<Data>(call: Promise<{ data?: Data }>): Promise<Data> {
  return (await call).data as Data;
}
