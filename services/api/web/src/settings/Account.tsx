import { useState } from "react";
import { toast } from "sonner";
import { api, read } from "../api/client";
import { refreshing, SESSION } from "../api/queries";
import { enter, useSession } from "../auth/session";
import { Field } from "../ui/controls";
import { Form } from "../ui/dialogs";
import { NameField } from "../ui/NameField";
import { useWords } from "./words";

export function Account() {
  const words = useWords();
  const { may } = useSession();
  // A new key empties its form, and leaves what is typed in the other.
  const [passwords, setPasswords] = useState(0);
  const [organisations, setOrganisations] = useState(0);

  async function changePassword({ current = "", next = "" }: Record<string, string>) {
    enter(await read(api.POST("/api/v1/auth/password", { body: { current, new: next } })));
    toast(words.changed);
    setPasswords(passwords + 1);
  }
  async function addOrganisation({ name = "" }: Record<string, string>) {
    await api.POST("/api/v1/organisations", { body: { name } }).then(refreshing(...SESSION));
    toast(words.organisationMade);
    setOrganisations(organisations + 1);
  }
  return (
    <div className="stack" style={{ maxWidth: 440 }}>
      <section className="card">
        <Form key={passwords} action={words.changePassword} onSubmit={changePassword}>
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
          <Form key={organisations} action={words.newOrganisation} onSubmit={addOrganisation}>
            <NameField label={words.name} />
          </Form>
        </section>
      )}
    </div>
  );
}
