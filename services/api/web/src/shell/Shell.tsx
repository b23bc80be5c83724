import "./shell.css";
import { useMutation } from "@tanstack/react-query";
import { Building2, ChevronsUpDown, LogOut, SearchX } from "lucide-react";
import { Link, NavLink, Outlet, useMatches, useNavigate } from "react-router";
import { api, read } from "../api/client";
import { Doorway, SignIn } from "../auth/SignIn";
import { SignInAgain } from "../auth/SignInAgain";
import { enter, type Session, useSessionQuery } from "../auth/session";
import { useWords as useAuthWords } from "../auth/words";
import { Appearance } from "../ui/Appearance";
import { Button, Menu, MenuItem } from "../ui/controls";
import logo from "../ui/logo.svg";
import { Empty, Failure, Loaded } from "../ui/states";
import { mayLeave, UnsavedGuard } from "../ui/Unsaved";
import { SECTIONS } from "./sections";
import { useWords } from "./words";

export function Shell() {
  return (
    <Loaded query={useSessionQuery()}>
      {(session) => (session ? <SignedIn session={session} /> : <SignIn />)}
    </Loaded>
  );
}

function SignedIn({ session }: { session: Session }) {
  const words = useWords();
  const authWords = useAuthWords();
  // A page that needs the room, such as the editor, has `handle: "wide"` on its route.
  const narrow = useMatches().some((match) => match.handle === "wide");
  if (!session.org) {
    return (
      <Doorway title={session.user.name}>
        {!session.organisations.length && <p>{authWords.noOrganisation}</p>}
        <Account session={session} />
      </Doorway>
    );
  }
  return (
    <div className={narrow ? "shell narrow" : "shell"} key={`${session.user.id} ${session.org}`}>
      <UnsavedGuard />
      <SignInAgain session={session} />
      <a className="button skip" href="#main">
        {words.skip}
      </a>
      <nav aria-label={words.sections}>
        <Link to="/" className="brand" aria-label="Sabar">
          <img src={logo} alt="" width={28} height={28} />
          <span>Sabar</span>
        </Link>
        {SECTIONS.map(({ name, icon: Icon, Count }) => (
          <NavLink key={name} to={`/${name}`} title={words[name]}>
            <Icon />
            <span>{words[name]}</span>
            {Count && <Count />}
          </NavLink>
        ))}
        <div className="foot">
          <Appearance />
          <Account session={session} />
        </div>
      </nav>
      <main id="main" tabIndex={-1}>
        <Outlet />
      </main>
    </div>
  );
}

function Account({ session }: { session: Session }) {
  const words = useWords();
  const navigate = useNavigate();
  const choose = useMutation({
    mutationFn: (org: string) => read(api.PATCH("/api/v1/auth/session", { body: { org } })),
    onSuccess: async (chosen) => {
      await navigate("/", { state: { mayLeave: true } });
      enter(chosen);
    },
  });
  const signOut = useMutation({
    mutationFn: () => api.POST("/api/v1/auth/sign-out"),
    onSuccess: () => enter(null),
  });
  const button = (
    <Button look="quiet" className="account">
      <b className="unseen">{words.account}</b>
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
          onSelect={async () => (await mayLeave()) && choose.mutate(org)}
        >
          {org}
        </MenuItem>
      ))}
      <MenuItem icon={LogOut} onSelect={async () => (await mayLeave()) && signOut.mutate()}>
        {words.signOut}
      </MenuItem>
    </Menu>
  );
}

export function NotFound() {
  const words = useWords();
  return (
    <Empty icon={SearchX} title={words.notFound}>
      <Link to="/">{words.home}</Link>
    </Empty>
  );
}

/** Also shown when an upgrade has replaced the code that a page needs; a reload mends that. */
export function Crashed() {
  const words = useWords();
  return (
    <div className="page">
      <Failure error={new Error(words.crashed)} onRetry={() => location.reload()} />
    </div>
  );
}
