import { useMutation, useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { api, Problem, read, setCsrfToken } from "../api/client";
import { SESSION } from "../api/queries";
import { Doorway, SignIn } from "../auth/SignIn";
import { enter, useSessionQuery } from "../auth/session";
import { Button } from "../ui/controls";
import { Failure, Loading } from "../ui/states";
import { ChatPage } from "./ChatPage";
import { place } from "./place";
import { useWords } from "./words";

export function Entrance() {
  return place.org && place.name ? <Admission /> : <Missing />;
}

function Admission() {
  const { data, error, refetch } = useQuery({
    // Under the session's key, it is read again whenever a cookie or a token is refused.
    queryKey: [...SESSION, "chat"],
    async queryFn() {
      try {
        const page = await read(api.GET("/api/v1/chat/{org}/{name}", { params: { path: place } }));
        setCsrfToken(page.csrf_token);
        return page;
      } catch (error) {
        // As an error, its own refusal would have it read again without end.
        if (error instanceof Problem && [401, 403].includes(error.status)) return null;
        throw error;
      }
    },
  });
  if (data === null) return <NotPublic onSignedIn={refetch} />;
  if (error instanceof Problem && error.status === 404) return <Missing />;
  if (data) return <ChatPage key={data.csrf_token} page={data} />;
  if (!error) return <Loading />;
  return (
    <Doorway title={place.name}>
      <Failure error={error} onRetry={() => refetch()} />
    </Doorway>
  );
}

function Missing() {
  const words = useWords();
  return (
    <Doorway title={words.missing}>
      <p className="muted">{words.missingHint}</p>
    </Doorway>
  );
}

/** The server tells no outsider whether an address is wrong or is that of a chat for members. */
function NotPublic({ onSignedIn }: { onSignedIn: () => unknown }) {
  const words = useWords();
  const { org } = place;
  const { data: session, isPending } = useSessionQuery();
  const [isSigningIn, setSigningIn] = useState(false);
  const person = session?.user.id;
  const isMember = session?.organisations.some((each) => each.org === org);
  // biome-ignore lint/correctness/useExhaustiveDependencies: joining lets the same person in
  useEffect(() => {
    if (person) onSignedIn();
  }, [person, isMember, onSignedIn]);
  const leave = useMutation({
    mutationFn: () => api.POST("/api/v1/auth/sign-out").then(() => enter(null)),
  });
  if (isPending || isMember) return <Loading />;
  if (!session && isSigningIn) return <SignIn org={org} />;
  return (
    <Doorway title={words.notPublic}>
      <p className="muted">{words.missingHint}</p>
      <p className="muted">{session ? words.notMember(session.user.email, org) : words.ifMember}</p>
      <div className="actions">
        {session ? (
          <Button onClick={() => leave.mutate()}>{words.signOut}</Button>
        ) : (
          <Button onClick={() => setSigningIn(true)}>{words.signIn}</Button>
        )}
      </div>
    </Doorway>
  );
}
