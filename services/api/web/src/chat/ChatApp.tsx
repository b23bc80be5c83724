import { useMutation, useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { api, Problem, read, setCsrfToken } from "../api/client";
import { SESSION_KEY } from "../api/queries";
import { AuthLayout, SignIn } from "../auth/SignIn";
import { switchSession, useSessionQuery } from "../auth/session";
import { Button } from "../ui/controls";
import { ErrorMessage, Loading } from "../ui/states";
import { ChatPage } from "./ChatPage";
import { chatPath } from "./location";
import { useMessages } from "./messages";

/** The chat page's root: the chat, a sign-in form, or "not found". */
export function ChatApp() {
  return chatPath.org && chatPath.name ? <ChatAccess /> : <ChatNotFound />;
}

function ChatAccess() {
  const { data, error, refetch } = useQuery({
    // Under the session's key, it is read again whenever a cookie or a token is refused.
    queryKey: [...SESSION_KEY, "chat"],
    async queryFn() {
      try {
        const page = await read(
          api.GET("/api/v1/chat/{org}/{name}", { params: { path: chatPath } }),
        );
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
  if (error instanceof Problem && error.status === 404) return <ChatNotFound />;
  if (data) return <ChatPage key={data.csrf_token} page={data} />;
  if (!error) return <Loading />;
  return (
    <AuthLayout title={chatPath.name}>
      <ErrorMessage error={error} onRetry={() => refetch()} />
    </AuthLayout>
  );
}

function ChatNotFound() {
  const messages = useMessages();
  return (
    <AuthLayout title={messages.missing}>
      <p className="muted">{messages.missingHint}</p>
    </AuthLayout>
  );
}

/**
 * Shown for a chat that the visitor cannot open. The server tells no outsider whether an address is
 * wrong or is that of a chat for members.
 */
function NotPublic({ onSignedIn }: { onSignedIn: () => unknown }) {
  const messages = useMessages();
  const { org } = chatPath;
  const { data: session, isPending } = useSessionQuery();
  const [isSigningIn, setSigningIn] = useState(false);
  const person = session?.user.id;
  const isMember = session?.organisations.some((each) => each.org === org);
  // biome-ignore lint/correctness/useExhaustiveDependencies: joining lets the same person in
  useEffect(() => {
    if (person) onSignedIn();
  }, [person, isMember, onSignedIn]);
  const leave = useMutation({
    mutationFn: () => api.POST("/api/v1/auth/sign-out").then(() => switchSession(null)),
  });
  if (isPending || isMember) return <Loading />;
  if (!session && isSigningIn) return <SignIn org={org} />;
  return (
    <AuthLayout title={messages.notPublic}>
      <p className="muted">{messages.missingHint}</p>
      <p className="muted">
        {session ? messages.notMember(session.user.email, org) : messages.ifMember}
      </p>
      <div className="actions">
        {session ? (
          <Button onClick={() => leave.mutate()}>{messages.signOut}</Button>
        ) : (
          <Button onClick={() => setSigningIn(true)}>{messages.signIn}</Button>
        )}
      </div>
    </AuthLayout>
  );
}
