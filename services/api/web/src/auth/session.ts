import { useQuery } from "@tanstack/react-query";
import { create } from "zustand";
import { api, Problem, read, type Schemas, setCsrfToken, setOrganisation } from "../api/client";
import { POLL_MS, queries, SESSION } from "../api/queries";
import { hasUnsaved } from "../ui/Unsaved";

export type Session = Schemas["SignedIn"];
export type Role = Schemas["Role"];

const ROLES: Role[] = ["viewer", "approver", "editor", "owner", "platform_admin"];

/** The session has ended under work that is not saved, so its page stays until a new sign-in. */
export const useIsLapsed = create(() => false);

async function fetchSession({ signal }: { signal: AbortSignal }): Promise<Session | null> {
  const session = await read(api.GET("/api/v1/auth/session", { signal })).catch((error) => {
    if (error instanceof Problem && error.status === 401) return null;
    throw error;
  });
  const known = queries.getQueryData<Session | null>(SESSION);
  useIsLapsed.setState(Boolean(known && !session && hasUnsaved()), true);
  if (known && useIsLapsed.getState()) return known;
  // Someone else signed in from another window, and must not see what the last person read.
  if (known && session && known.user.id !== session.user.id) forgetQueries();
  setCsrfToken(session?.csrf_token ?? "");
  if (session?.org) setOrganisation(session.org);
  return session;
}

/** Its `data` is null when nobody is signed in. */
export function useSessionQuery() {
  return useQuery({
    queryKey: SESSION,
    queryFn: fetchSession,
    staleTime: 2000,
    refetchInterval: POLL_MS,
  });
}

/** For the pages behind the sign-in. `may` only hides what the server would refuse. */
export function useSession() {
  const session = useSessionQuery().data as Session;
  const may = (least: Role) => ROLES.indexOf(session.role as Role) >= ROLES.indexOf(least);
  return { ...session, org: session.org as string, may };
}

/** After any change of user or organisation. Nothing that was read before stays. */
export function enter(session: Session | null) {
  useIsLapsed.setState(false, true);
  setCsrfToken(session?.csrf_token ?? "");
  setOrganisation(session?.org);
  // A poll on its way names the previous organisation.
  queries.cancelQueries({ queryKey: SESSION, exact: true });
  forgetQueries();
  queries.setQueryData(SESSION, session);
}

function forgetQueries() {
  queries.removeQueries({ predicate: (query) => query.queryKey[0] !== SESSION[0] });
}
