import { useQuery } from "@tanstack/react-query";
import { Link, useLocation, useNavigate } from "react-router";
import { api, Problem, read, type Schemas } from "../api/client";
import { refreshing } from "../api/queries";
import { Field } from "../ui/controls";
import { Form } from "../ui/dialogs";
import { Failure, Loading } from "../ui/states";
import { Doorway } from "./SignIn";
import { enter } from "./session";
import { useWords } from "./words";

const isSpentLink = (error: unknown) => error instanceof Problem && error.code === "invalid_link";

/** Where a one-time link leads: the first administrator's, an invitation, or a new password. */
export function LinkPage() {
  const words = useWords();
  const token = useLocation().hash.slice(1);
  const { data, error, refetch } = useQuery({
    queryKey: ["link", token],
    queryFn: () => read(api.POST("/api/v1/auth/link", { body: { token } })),
  });
  const isSpent = isSpentLink(error);
  if (data && !isSpent) return <Offer offer={data} token={token} />;
  if (!error) return <Loading />;
  return (
    <Doorway title="Sabar">
      <Failure error={error} onRetry={isSpent ? undefined : () => refetch()} />
      {isSpent && <p className="muted">{words.usedLink}</p>}
      <Link to="/">{words.signIn}</Link>
    </Doorway>
  );
}

function Offer({ offer, token }: { offer: Schemas["Offer"]; token: string }) {
  const words = useWords();
  const navigate = useNavigate();
  const isNew = offer.kind === "reset" || !offer.has_account;

  async function submit({ email = "", password = "", name }: Record<string, string>) {
    const body = { token, password, name: name || undefined };
    const calls = {
      setup: () => read(api.POST("/api/v1/auth/setup", { body: { ...body, email } })),
      join: () => read(api.POST("/api/v1/auth/join", { body })),
      reset: () => read(api.POST("/api/v1/auth/reset", { body })),
    };
    const session = await calls[offer.kind]().catch(async (error) => {
      // A first try may have used it, and its reply been lost.
      if (isSpentLink(error)) await refreshing("link")();
      throw error;
    });
    enter(session);
    navigate("/", { replace: true });
  }

  return (
    <Doorway title={offer.kind === "join" ? words.join(offer.org ?? "") : words[offer.kind]}>
      <Form action={words.proceed} onSubmit={submit}>
        <Field label={words.email}>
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
          <Field label={words.name}>
            <input name="name" autoComplete="name" />
          </Field>
        )}
        <Field
          label={isNew ? words.newPassword : words.password}
          hint={isNew ? words.passwordHint : words.hasAccount}
        >
          <input
            name="password"
            type="password"
            autoComplete={isNew ? "new-password" : "current-password"}
            required
          />
        </Field>
      </Form>
    </Doorway>
  );
}
