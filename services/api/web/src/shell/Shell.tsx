import "./shell.css";
import { useMutation } from "@tanstack/react-query";
import { Building2, ChevronsUpDown, LogOut, SearchX } from "lucide-react";
import { Link, NavLink, Outlet, useMatches, useNavigate } from "react-router";
import { api, read } from "../api/client";
import { useMessages as useAuthMessages } from "../auth/messages";
import { AuthLayout, SignIn } from "../auth/SignIn";
import { SignInAgain } from "../auth/SignInAgain";
import { type Session, switchSession, useSessionQuery } from "../auth/session";
import { Appearance } from "../ui/Appearance";
import { Button, Menu, MenuItem } from "../ui/controls";
import logo from "../ui/logo.svg";
import { EmptyState, ErrorMessage, QueryResult } from "../ui/states";
import { confirmLeave, UnsavedGuard } from "../ui/UnsavedGuard";
import { LinkedOrganisation } from "./LinkedOrganisation";
import { useMessages } from "./messages";
import { SECTIONS } from "./sections";

export function Shell() {
  return (
    <QueryResult query={useSessionQuery()}>
      {(session) => (session ? <SignedIn session={session} /> : <SignIn />)}
    </QueryResult>
  );
}

function SignedIn({ session }: { session: Session }) {
  const messages = useMessages();
  const authMessages = useAuthMessages();
  // A page that needs the room, such as the editor, has `handle: "wide"` on its route.
  const narrow = useMatches().some((match) => match.handle === "wide");
  if (!session.org) {
    return (
      <AuthLayout title={session.user.name}>
        {!session.organisations.length && <p>{authMessages.noOrganisation}</p>}
        <Account session={session} />
      </AuthLayout>
    );
  }
  return (
    <div className={narrow ? "shell narrow" : "shell"} key={`${session.user.id} ${session.org}`}>
      <UnsavedGuard />
      <SignInAgain session={session} />
      <a className="button skip" href="#main">
        {messages.skip}
      </a>
      <nav aria-label={messages.sections}>
        <Link to="/" className="brand" aria-label="Sabar">
          <img src={logo} alt="" width={28} height={28} />
          <span>Sabar</span>
        </Link>
        {SECTIONS.map(({ name, icon: Icon, Count }) => (
          <NavLink key={name} to={`/${name}`} title={messages[name]}>
            <Icon />
            <span>{messages[name]}</span>
            {Count && <Count />}
          </NavLink>
        ))}
        <div className="foot">
          <Appearance />
          <Account session={session} />
        </div>
      </nav>
      <main id="main" tabIndex={-1}>
        <LinkedOrganisation>
          <Outlet />
        </LinkedOrganisation>
      </main>
    </div>
  );
}

function Account({ session }: { session: Session }) {
  const messages = useMessages();
  const navigate = useNavigate();
  const choose = useMutation({
    mutationFn: (org: string) => read(api.PATCH("/api/v1/auth/session", { body: { org } })),
    onSuccess: async (chosen) => {
      await navigate("/", { state: { mayLeave: true } });
      switchSession(chosen);
    },
  });
  const signOut = useMutation({
    mutationFn: () => api.POST("/api/v1/auth/sign-out"),
    onSuccess: () => switchSession(null),
  });
  const button = (
    <Button look="quiet" className="account">
      <b className="unseen">{messages.account}</b>
      <i aria-hidden>{[...session.user.name][0]}</i>
      <span className="grow">
        <b className="clip">{session.user.name}</b>
        <small className="clip muted">{session.org}</small>
      </span>
      <ChevronsUpDown />
    </Button>
  );
  return (
    <Menu button={button}>
      {session.organisations.map(({ org }) => (
        <MenuItem
          key={org}
          icon={Building2}
          chosen={org === session.org}
          onSelect={async () => (await confirmLeave()) && choose.mutate(org)}
        >
          {org}
        </MenuItem>
      ))}
      <MenuItem icon={LogOut} onSelect={async () => (await confirmLeave()) && signOut.mutate()}>
        {messages.signOut}
      </MenuItem>
    </Menu>
  );
}

export function NotFound() {
  const messages = useMessages();
  return (
    <EmptyState icon={SearchX} title={messages.notFound}>
      <Link to="/">{messages.home}</Link>
    </EmptyState>
  );
}

/**
 * The page for an uncaught error, or for code that an upgrade has replaced; a reload fixes that.
 */
export function ErrorPage() {
  const messages = useMessages();
  return (
    <div className="page">
      <ErrorMessage error={new Error(messages.crashed)} onRetry={() => location.reload()} />
    </div>
  );
}
