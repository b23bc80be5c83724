import { api, read, setCsrfToken } from "../api/client";
import { queryClient } from "../api/queries";
import { Field } from "../ui/controls";
import { Dialog, Form } from "../ui/dialogs";
import { confirmLeave, saveAll } from "../ui/UnsavedGuard";
import { useMessages } from "./messages";
import { type Session, switchSession, useSessionExpired } from "./session";

/** A sign-in dialog over a page whose work would be lost if the sign-in page replaced it. */
export function SignInAgain({ session: { user, org } }: { session: Session }) {
  const messages = useMessages();
  if (!useSessionExpired()) return null;
  async function signIn({ password = "" }: Record<string, string>) {
    const body = { email: user.email, password, org };
    setCsrfToken((await read(api.POST("/api/v1/auth/sign-in", { body }))).csrf_token);
    await saveAll();
    await queryClient.invalidateQueries();
  }
  return (
    <Dialog
      title={messages.lapsed}
      onClose={async () => (await confirmLeave()) && switchSession(null)}
    >
      <Form action={messages.signIn} onSubmit={signIn}>
        <p>{messages.lapsedHint(user.email)}</p>
        <Field label={messages.password}>
          <input name="password" type="password" autoComplete="current-password" required />
        </Field>
      </Form>
    </Dialog>
  );
}
