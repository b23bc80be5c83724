import { useQuery } from "@tanstack/react-query";
import { api, Problem, read, type Schemas, setCsrfToken } from "../api/client";
import { queries, SESSION } from "../api/queries";

export type Session = Schemas["SignedIn"];
export type Role = Schemas["Role"];

const ROLES: Role[] = ["viewer", "approver", "editor", "owner", "platform_admin"];

async function fetchSession(): Promise<Session | null> {
  const session = await read(api.GET("/api/v1/auth/session")).catch((error) => {
    if (error instanceof Problem && error.status === 401) return null;
    throw error;
  });
  const known = queries.getQueryData<Session | null>(SESSION);
  // Another tab chose another organisation: what this one shows must not be saved there.
  if (known && session && known.org !== session.org) location.assign("/");
  else setCsrfToken(session?.csrf_token ?? "");
  return session;
}

/** Its `data` is null when nobody is signed in. */
export function useSessionQuery() {
  return useQuery({ queryKey: SESSION, queryFn: fetchSession, staleTime: 10_000 });
}

/** For the pages behind the sign-in. `may` only hides what the server would refuse. */
export function useSession() {
  const session = useSessionQuery().data as Session;
  const may = (least: Role) => ROLES.indexOf(session.role as Role) >= ROLES.indexOf(least);
  return { ...session, org: session.org as string, may };
}

/** After any change of user or organisation. Nothing that was read before stays. */
export function enter(session: Session | null) {
  setCsrfToken(session?.csrf_token ?? "");
  queries.removeQueries({ predicate: (query) => query.queryKey[0] !== SESSION[0] });
  queries.setQueryData(SESSION, session);
}
