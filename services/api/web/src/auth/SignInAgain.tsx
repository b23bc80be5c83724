import { LogIn } from "lucide-react";
import { useEffect, useRef } from "react";
import { api, read, setCsrfToken } from "../api/client";
import { invalidator, queryClient, SESSION_KEY } from "../api/queries";
import { Button, Field } from "../ui/controls";
import { Dialog, Form } from "../ui/dialogs";
import { confirmLeave, saveAll } from "../ui/UnsavedGuard";
import { useMessages } from "./messages";
import { type Session, switchSession, useSessionExpired } from "./session";
import { startSso, useProviderWindow, useSignInMethods, WindowOutcome } from "./sso";

const WATCH_MS = 1000;

const resume = () => saveAll().then(() => queryClient.invalidateQueries());

/** A sign-in dialog over a page whose work would be lost if the sign-in page replaced it. */
export function SignInAgain({ session }: { session: Session }) {
  const messages = useMessages();
  const isExpired = useSessionExpired();
  const isElsewhere = useRef(false);
  useEffect(() => {
    if (isExpired || !isElsewhere.current) return;
    isElsewhere.current = false;
    resume();
  }, [isExpired]);
  if (!isExpired) return null;
  return (
    <Dialog
      title={messages.lapsed}
      onClose={async () => (await confirmLeave()) && switchSession(null)}
    >
      <p>{messages.lapsedHint(session.user.email)}</p>
      <Methods session={session} onOpen={() => (isElsewhere.current = true)} />
    </Dialog>
  );
}

function Methods({ session, onOpen }: { session: Session; onOpen: () => void }) {
  const messages = useMessages();
  const methods = useSignInMethods();
  const { user, org } = session;
  // In a window of its own, so that this page stays as it is.
  const provider = useProviderWindow(() =>
    startSso({ return_to: null, org, user: user.id, login_hint: user.email }),
  );
  useEffect(() => {
    if (!provider.isOpen) return;
    const timer = setInterval(invalidator(...SESSION_KEY), WATCH_MS);
    return () => clearInterval(timer);
  }, [provider.isOpen]);
  async function signIn({ password = "" }: Record<string, string>) {
    const body = { email: user.email, password, org };
    setCsrfToken((await read(api.POST("/api/v1/auth/sign-in", { body }))).csrf_token);
    await resume();
  }
  function openProvider() {
    onOpen();
    provider.open();
  }
  // Shown at once where it is likely to apply, so that the dialog can give it the focus.
  const byPassword = methods
    ? methods.passwords && (!session.sso_only || !methods.sso)
    : !session.method;
  return (
    <>
      {methods?.sso && (
        <Button look="primary" icon={LogIn} busy={provider.isOpening} onClick={openProvider}>
          {messages.continueWith(methods.sso_label)}
        </Button>
      )}
      <WindowOutcome error={provider.error} url={provider.url} />
      {byPassword && (
        <Form action={messages.signIn} onSubmit={signIn}>
          <Field label={messages.password}>
            <input name="password" type="password" autoComplete="current-password" required />
          </Field>
        </Form>
      )}
    </>
  );
}
