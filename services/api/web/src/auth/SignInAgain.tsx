import { api, read, setCsrfToken } from "../api/client";
import { queries } from "../api/queries";
import { Field } from "../ui/controls";
import { Dialog, Form } from "../ui/dialogs";
import { mayLeave, saveAll } from "../ui/Unsaved";
import { enter, type Session, useIsLapsed } from "./session";
import { useWords } from "./words";

/** Over a page whose work would be lost if the sign-in page took its place. */
export function SignInAgain({ session: { user, org } }: { session: Session }) {
  const words = useWords();
  if (!useIsLapsed()) return null;
  async function signIn({ password = "" }: Record<string, string>) {
    const body = { email: user.email, password, org };
    setCsrfToken((await read(api.POST("/api/v1/auth/sign-in", { body }))).csrf_token);
    await saveAll();
    await queries.invalidateQueries();
  }
  return (
    <Dialog title={words.lapsed} onClose={async () => (await mayLeave()) && enter(null)}>
      <Form action={words.signIn} onSubmit={signIn}>
        <p>{words.lapsedHint(user.email)}</p>
        <Field label={words.password}>
          <input name="password" type="password" autoComplete="current-password" required />
        </Field>
      </Form>
    </Dialog>
  );
}
