import "./auth.css";
import type { ReactNode } from "react";
import { api, read } from "../api/client";
import { Appearance } from "../ui/Appearance";
import { Field } from "../ui/controls";
import { Form } from "../ui/dialogs";
import logo from "../ui/logo.svg";
import { useMessages } from "./messages";
import { switchSession } from "./session";
import { currentPath, SsoButton, useSignInMethods } from "./sso";

/** The frame of the pages that are shown before sign-in. */
export function AuthLayout({ title, children }: { title: string; children: ReactNode }) {
  return (
    <main className="doorway stack">
      <title>{`${title} · Sabar`}</title>
      <div className="row">
        <img src={logo} alt="" width={32} height={32} />
        <strong className="grow">Sabar</strong>
        <Appearance />
      </div>
      <div className="card stack">
        <h1>{title}</h1>
        {children}
      </div>
    </main>
  );
}

export function SignIn({ org }: { org?: string }) {
  const messages = useMessages();
  const methods = useSignInMethods();
  const signIn = ({ email = "", password = "" }: Record<string, string>) =>
    read(api.POST("/api/v1/auth/sign-in", { body: { email, password, org } })).then(switchSession);
  return (
    <AuthLayout title={messages.signIn}>
      {methods?.sso && (
        <SsoButton label={methods.sso_label} start={() => ({ return_to: currentPath(), org })} />
      )}
      {methods?.sso && methods.passwords && <p className="muted">{messages.orPassword}</p>}
      {methods?.passwords && (
        <Form action={messages.signIn} onSubmit={signIn}>
          <Field label={messages.email}>
            <input name="email" type="email" autoComplete="username" required />
          </Field>
          <Field label={messages.password}>
            <input name="password" type="password" autoComplete="current-password" required />
          </Field>
        </Form>
      )}
      {methods && !methods.sso && <p className="muted">{messages.firstTime}</p>}
    </AuthLayout>
  );
}
