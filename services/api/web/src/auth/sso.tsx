/** The ways to sign in, and the buttons that lead to the provider of single sign-on. */
import { useMutation, useQuery } from "@tanstack/react-query";
import { LogIn } from "lucide-react";
import { api, read, type Schemas } from "../api/client";
import { Button } from "../ui/controls";
import { ErrorMessage } from "../ui/states";
import { useMessages } from "./messages";

const USUAL: Schemas["SignInMethods"] = { passwords: true, sso: false, sso_label: null };

/** Undefined while they load. If they cannot be read, a password is worth a try. */
export function useSignInMethods() {
  const { data, isPending } = useQuery({
    queryKey: ["sign-in-methods"],
    queryFn: () => read(api.GET("/api/v1/auth/methods")),
  });
  return isPending ? undefined : (data ?? USUAL);
}

export const currentPath = () => location.pathname + location.search + location.hash;

/** Opens an address of the provider's in another window. `url` is for a browser that blocks it. */
export function useProviderWindow(begin: () => Promise<{ url: string }>) {
  const attempt = useMutation({
    meta: { showsFailure: true },
    async mutationFn(popup: Window | null) {
      const { url } = await begin();
      popup?.location.replace(url);
      return popup ? undefined : url;
    },
    onError: (_error, popup) => popup?.close(),
  });
  function open() {
    // Opened before the address is known: a browser allows that only during the click.
    const popup = window.open("", "_blank");
    if (popup) popup.opener = null;
    attempt.mutate(popup);
  }
  return {
    open,
    isOpening: attempt.isPending,
    isOpen: attempt.isSuccess,
    error: attempt.error,
    url: attempt.data,
  };
}

export function WindowOutcome({ error, url }: { error: Error | null; url?: string }) {
  const messages = useMessages();
  if (error) return <ErrorMessage error={error} />;
  if (!url) return null;
  return (
    <a href={url} target="_blank" rel="noreferrer">
      {messages.openProvider}
    </a>
  );
}

export const startSso = (body: Schemas["SsoStart"]) =>
  read(api.POST("/api/v1/auth/sso/start", { body }));

/** Leaves this page for the provider's, and comes back to `start.return_to`. */
export function SsoButton({
  label,
  start,
}: {
  label: string | null;
  start: () => Schemas["SsoStart"];
}) {
  const messages = useMessages();
  const leave = useMutation({
    meta: { showsFailure: true },
    mutationFn: async () => location.assign((await startSso(start())).url),
  });
  return (
    <>
      <Button look="primary" icon={LogIn} busy={leave.isPending} onClick={() => leave.mutate()}>
        {messages.continueWith(label)}
      </Button>
      {leave.error && <ErrorMessage error={leave.error} />}
    </>
  );
}
