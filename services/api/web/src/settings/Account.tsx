import { useState } from "react";
import { toast } from "sonner";
import { api, read } from "../api/client";
import { refreshing, SESSION } from "../api/queries";
import { enter, useSession } from "../auth/session";
import { Field } from "../ui/controls";
import { Form } from "../ui/dialogs";
import { useWords } from "./words";

export function Account() {
  const words = useWords();
  const { may } = useSession();
  // A new key empties the forms.
  const [done, setDone] = useState(0);

  async function changePassword({ current = "", next = "" }: Record<string, string>) {
    enter(await read(api.POST("/api/v1/auth/password", { body: { current, new: next } })));
    toast(words.changed);
    setDone(done + 1);
  }
  async function addOrganisation({ name = "" }: Record<string, string>) {
    await api.POST("/api/v1/organisations", { body: { name } }).then(refreshing(...SESSION));
    toast(words.organisationMade);
    setDone(done + 1);
  }
  return (
    <div className="stack" style={{ maxWidth: 440 }} key={done}>
      <section className="card">
        <Form action={words.changePassword} onSubmit={changePassword}>
          <Field label={words.current}>
            <input name="current" type="password" autoComplete="current-password" required />
          </Field>
          <Field label={words.next}>
            <input name="next" type="password" autoComplete="new-password" required />
          </Field>
        </Form>
      </section>
      {may("platform_admin") && (
        <section className="card">
          <Form action={words.newOrganisation} onSubmit={addOrganisation}>
            <Field label={words.name}>
              <input name="name" required />
            </Field>
          </Form>
        </section>
      )}
    </div>
  );
}
