/** The signed-in user's session and role. */
import { useQuery } from "@tanstack/react-query";
import { create } from "zustand";
import { api, Problem, read, type Schemas, setCsrfToken, setOrganisation } from "../api/client";
import { POLL_MS, queryClient, SESSION_KEY } from "../api/queries";
import { hasUnsaved } from "../ui/UnsavedGuard";

export type Session = Schemas["SignedIn"];
export type Role = Schemas["Role"];

const ROLES: Role[] = ["viewer", "approver", "editor", "owner", "platform_admin"];

/** True if the session ended while work was unsaved. The page then stays until a new sign-in. */
export const useSessionExpired = create(() => false);

async function fetchSession({ signal }: { signal: AbortSignal }): Promise<Session | null> {
  const session = await read(api.GET("/api/v1/auth/session", { signal })).catch((error) => {
    if (error instanceof Problem && error.status === 401) return null;
    throw error;
  });
  const known = queryClient.getQueryData<Session | null>(SESSION_KEY);
  useSessionExpired.setState(Boolean(known && !session && hasUnsaved()), true);
  if (known && useSessionExpired.getState()) return known;
  // Someone else signed in from another window, and must not see what the last person read.
  if (known && session && known.user.id !== session.user.id) forgetQueries();
  setCsrfToken(session?.csrf_token ?? "");
  if (session?.org) setOrganisation(session.org);
  return session;
}

/** Fetches the session. Its `data` is null when nobody is signed in. */
export function useSessionQuery() {
  return useQuery({
    queryKey: SESSION_KEY,
    queryFn: fetchSession,
    staleTime: 2000,
    refetchInterval: POLL_MS,
  });
}

/** The session, for pages behind the sign-in. `may` only hides what the server would refuse. */
export function useSession() {
  const session = useSessionQuery().data as Session;
  const may = (least: Role) => ROLES.indexOf(session.role as Role) >= ROLES.indexOf(least);
  return { ...session, org: session.org as string, may };
}

/** Switches to another user or organisation, and drops all cached data. */
export function switchSession(session: Session | null) {
  useSessionExpired.setState(false, true);
  setCsrfToken(session?.csrf_token ?? "");
  setOrganisation(session?.org);
  // A poll on its way names the previous organisation.
  queryClient.cancelQueries({ queryKey: SESSION_KEY, exact: true });
  forgetQueries();
  queryClient.setQueryData(SESSION_KEY, session);
}

function forgetQueries() {
  queryClient.removeQueries({ predicate: (query) => query.queryKey[0] !== SESSION_KEY[0] });
}
