import { useQuery } from "@tanstack/react-query";
import { Link, useLocation, useNavigate } from "react-router";
import { api, Problem, read, type Schemas } from "../api/client";
import { invalidator } from "../api/queries";
import { Field } from "../ui/controls";
import { Form } from "../ui/dialogs";
import { ErrorMessage, Loading } from "../ui/states";
import { useMessages } from "./messages";
import { AuthLayout } from "./SignIn";
import { switchSession } from "./session";
import { SsoButton, useSignInMethods } from "./sso";

const isUsedLink = (error: unknown) => error instanceof Problem && error.code === "invalid_link";

/** The page of a one-time link: set-up, an invitation, a password reset or a recovery. */
export function LinkPage() {
  const messages = useMessages();
  const token = useLocation().hash.slice(1);
  const { data, error, refetch } = useQuery({
    queryKey: ["link", token],
    queryFn: () => read(api.POST("/api/v1/auth/link", { body: { token } })),
  });
  const isSpent = isUsedLink(error);
  if (data && !isSpent) return <LinkForm offer={data} token={token} />;
  if (!error) return <Loading />;
  return (
    <AuthLayout title="Sabar">
      <ErrorMessage error={error} onRetry={isSpent ? undefined : () => refetch()} />
      {isSpent && <p className="muted">{messages.usedLink}</p>}
      <Link to="/">{messages.signIn}</Link>
    </AuthLayout>
  );
}

function LinkForm({ offer, token }: { offer: Schemas["Offer"]; token: string }) {
  const messages = useMessages();
  const navigate = useNavigate();
  const methods = useSignInMethods();
  const isNew = offer.kind === "reset" || !offer.has_account;

  async function submit({ email = "", password = "", name }: Record<string, string>) {
    const body = { token, password, name: name || undefined };
    const calls = {
      setup: () => read(api.POST("/api/v1/auth/setup", { body: { ...body, email } })),
      join: () => read(api.POST("/api/v1/auth/join", { body })),
      reset: () => read(api.POST("/api/v1/auth/reset", { body })),
      recover: () => read(api.POST("/api/v1/auth/recover", { body: { token } })),
    };
    const session = await calls[offer.kind]().catch(async (error) => {
      // A first try may have used it, and its reply been lost.
      if (isUsedLink(error)) await invalidator("link")();
      throw error;
    });
    switchSession(session);
    navigate("/", { replace: true });
  }

  if (offer.kind === "recover") {
    return (
      <AuthLayout title={messages.recover}>
        <Form action={messages.proceed} onSubmit={submit}>
          <p>{messages.recoverHint(offer.email ?? "")}</p>
        </Form>
      </AuthLayout>
    );
  }
  if (!methods) return <Loading />;
  const bySso = methods.sso && offer.kind === "join";
  const byPassword = methods.passwords && (!offer.sso_only || !bySso);
  return (
    <AuthLayout
      title={offer.kind === "join" ? messages.join(offer.org ?? "") : messages[offer.kind]}
    >
      {bySso && <SsoButton label={methods.sso_label} start={() => ({ invitation: token })} />}
      {bySso && byPassword && <p className="muted">{messages.orPassword}</p>}
      {!bySso && !byPassword && <p>{messages.passwordsOff}</p>}
      {byPassword && (
        <Form action={messages.proceed} onSubmit={submit}>
          <Field label={messages.email}>
            <input
              name="email"
              type="email"
              autoComplete="username"
              required
              defaultValue={offer.email ?? ""}
              readOnly={Boolean(offer.email)}
            />
          </Field>
          {!offer.has_account && (
            <Field label={messages.name}>
              <input name="name" autoComplete="name" />
            </Field>
          )}
          <Field
            label={isNew ? messages.newPassword : messages.password}
            hint={isNew ? messages.passwordHint : messages.hasAccount}
          >
            <input
              name="password"
              type="password"
              autoComplete={isNew ? "new-password" : "current-password"}
              required
            />
          </Field>
        </Form>
      )}
    </AuthLayout>
  );
}
