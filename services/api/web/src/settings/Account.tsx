import { useState } from "react";
import { toast } from "sonner";
import { api, read } from "../api/client";
import { invalidator, SESSION_KEY } from "../api/queries";
import { switchSession, useSession } from "../auth/session";
import { useSignInMethods } from "../auth/sso";
import { OwnLink } from "../sso/OwnLink";
import { Field } from "../ui/controls";
import { Form } from "../ui/dialogs";
import { NameField } from "../ui/NameField";
import { useMessages } from "./messages";

export function Account() {
  const messages = useMessages();
  const { may, sso_only } = useSession();
  const methods = useSignInMethods();
  // A new key empties its form, and leaves what is typed in the other.
  const [passwords, setPasswords] = useState(0);
  const [organisations, setOrganisations] = useState(0);

  async function changePassword({ current = "", next = "" }: Record<string, string>) {
    switchSession(await read(api.POST("/api/v1/auth/password", { body: { current, new: next } })));
    toast(messages.changed);
    setPasswords(passwords + 1);
  }
  async function addOrganisation({ name = "" }: Record<string, string>) {
    await api.POST("/api/v1/organisations", { body: { name } }).then(invalidator(...SESSION_KEY));
    toast(messages.organisationMade);
    setOrganisations(organisations + 1);
  }
  return (
    <div className="stack" style={{ maxWidth: 440 }}>
      {methods?.sso && <OwnLink />}
      {!sso_only && methods?.passwords !== false && (
        <section className="card">
          <Form key={passwords} action={messages.changePassword} onSubmit={changePassword}>
            <Field label={messages.current}>
              <input name="current" type="password" autoComplete="current-password" required />
            </Field>
            <Field label={messages.next}>
              <input name="next" type="password" autoComplete="new-password" required />
            </Field>
          </Form>
        </section>
      )}
      {may("platform_admin") && (
        <section className="card">
          <Form key={organisations} action={messages.newOrganisation} onSubmit={addOrganisation}>
            <NameField label={messages.name} />
          </Form>
        </section>
      )}
    </div>
  );
}
