import { useMutation, useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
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
  const words = useWords();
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
  if (data === null) return <ForMembers onMember={refetch} />;
  if (error instanceof Problem && error.status === 404) {
    return (
      <Doorway title={words.missing}>
        <p className="muted">{words.missingHint}</p>
      </Doorway>
    );
  }
  if (data) return <ChatPage key={data.csrf_token} page={data} />;
  if (!error) return <Loading />;
  return (
    <Doorway title={place.name}>
      <Failure error={error} onRetry={() => refetch()} />
    </Doorway>
  );
}

function ForMembers({ onMember }: { onMember: () => unknown }) {
  const words = useWords();
  const { org } = place;
  const { data: session, isPending } = useSessionQuery();
  const isMember = session?.org === org;
  useEffect(() => {
    if (isMember) onMember();
  }, [isMember, onMember]);
  const move = useMutation({
    mutationFn: () => read(api.PATCH("/api/v1/auth/session", { body: { org } })).then(enter),
  });
  const leave = useMutation({
    mutationFn: () => api.POST("/api/v1/auth/sign-out").then(() => enter(null)),
  });
  if (isPending || isMember) return <Loading />;
  if (!session) return <SignIn org={org} />;
  return (
    <Doorway title={words.forMembers(org)}>
      <p className="muted">{session.user.email}</p>
      <div className="actions wrap">
        <Button onClick={() => leave.mutate()}>{words.signOut}</Button>
        {session.organisations.some((each) => each.org === org) && (
          <Button look="primary" busy={move.isPending} onClick={() => move.mutate()}>
            {words.switchTo(org)}
          </Button>
        )}
      </div>
    </Doorway>
  );
}
