/** The framed chat's side of a widget: what the host's page tells it, and its credentials. */
import { create } from "zustand";
import { setTransport } from "../api/client";
import { parseJson } from "../api/json";
import { queryClient, SESSION_KEY } from "../api/queries";
import { usePreferences } from "../ui/preferences";
import type { Identity, Place, ToFrame, ToHost } from "../widget/protocol";

type Host = {
  /** Set once an allowed site has spoken. */
  origin?: string;
  visitor: string;
  identity: Identity;
  place: Place | null;
  /** Counts the requests to take the focus. */
  focused: number;
};

export const useHost = create<Host>(() => ({
  visitor: "",
  identity: undefined,
  place: null,
  focused: 0,
}));

let renewal: { done: Promise<void>; finish: () => void } | undefined;

export function listenToHost() {
  const tag = document.querySelector<HTMLMetaElement>("meta[name=sabar-origins]");
  const allowed = tag?.content.split(" ") ?? [];
  addEventListener("message", ({ source, origin, data }) => {
    const isAllowed = allowed.includes(origin) || (allowed.includes("*") && origin !== "null");
    if (source === parent && isAllowed) take(data, origin);
  });
  setTransport(fetchAsGuest);
}

export function tellHost(message: ToHost) {
  const { origin } = useHost.getState();
  if (origin) parent.postMessage(message, origin);
}

function take(message: ToFrame | undefined, origin: string) {
  switch (message?.type) {
    case "start": {
      const { visitor, identity, language, theme, place } = message;
      usePreferences.setState({ language, theme });
      useHost.setState({ origin, visitor, place });
      takeIdentity(identity);
      return tellHost({ type: "ready" });
    }
    case "identity":
      return takeIdentity(message.identity);
    case "forget":
      return setPlace(null);
    case "focus":
      return useHost.setState(({ focused }) => ({ focused: focused + 1 }));
  }
}

function takeIdentity(identity: Identity) {
  const before = useHost.getState();
  // When the site fails to answer, whoever is there does not become a stranger.
  if (identity !== undefined && identity !== before.identity) {
    const person = personIn(identity);
    if (person !== personIn(before.identity)) queryClient.clear();
    if (person && before.place?.person !== person) setPlace(null);
    useHost.setState({ identity });
    if (!renewal) void queryClient.invalidateQueries({ queryKey: SESSION_KEY });
  }
  renewal?.finish();
  renewal = undefined;
}

function setPlace(place: Place | null) {
  useHost.setState({ place });
  tellHost({ type: "keep", place });
}

export function placeOf(person: string): Partial<Place> {
  const { place } = useHost.getState();
  return place?.person === person ? place : {};
}

export function keep(person: string, change: Partial<Place>) {
  // A request of the person before may end after they have gone.
  if (person === personIn(useHost.getState().identity)) {
    setPlace({ ...placeOf(person), ...change, person });
  }
}

/** Read without a check, only to tell people apart and to renew in time. The server checks. */
function claimsIn(identity: Identity): { sub?: unknown; exp?: unknown } {
  try {
    const payload = identity?.split(".")[1] ?? "";
    return parseJson<object | null>(atob(payload.replaceAll("-", "+").replaceAll("_", "/"))) ?? {};
  } catch {
    return {};
  }
}

/** Names whoever an identity is for. Empty for an anonymous visitor. */
export function personIn(identity: Identity): string {
  return identity ? JSON.stringify(claimsIn(identity).sub ?? null) : "";
}

export function hasExpired(identity: Identity): boolean {
  return Number(claimsIn(identity).exp) * 1000 <= Date.now();
}

/** Asks the host for a fresh identity. Requests that need one at the same time share it. */
export function renew(): Promise<void> {
  if (!renewal) {
    let finish = () => {};
    const done = new Promise<void>((resolve) => {
      finish = resolve;
    });
    renewal = { done, finish };
    tellHost({ type: "renew" });
  }
  return renewal.done;
}

async function fetchAsGuest(request: Request): Promise<Response> {
  const { visitor, identity: first } = useHost.getState();
  const sendWith = (identity: Identity) => {
    const sent = request.clone();
    sent.headers.set("Sabar-Visitor", visitor);
    if (identity) sent.headers.set("Sabar-Identity", identity);
    return fetch(sent);
  };
  const renewed = async () => {
    if (useHost.getState().identity === first) await renew();
    const { identity } = useHost.getState();
    // What one person began is never sent as the next.
    return personIn(identity) === personIn(first) ? identity : first;
  };
  // Beforehand, since an upload that is refused halfway looks like a lost connection.
  if (request.method === "POST" && hasExpired(first)) return sendWith(await renewed());
  const response = await sendWith(first);
  if (response.status !== 401 || !first) return response;
  const second = await renewed();
  return second === first ? response : sendWith(second);
}
