import { useQuery } from "@tanstack/react-query";
import { api, read } from "../api/client";
import { useSession } from "../auth/session";
import { currentPath } from "../auth/sso";
import { Field } from "../ui/controls";
import { Form } from "../ui/dialogs";
import { QueryResult } from "../ui/states";
import { useMessages } from "./messages";

async function link({ password }: Record<string, string>) {
  const body = { password, return_to: currentPath() };
  location.assign((await read(api.POST("/api/v1/auth/sso/link", { body }))).url);
}

/** Says whether one's own account is linked to single sign-on, or offers to link it. */
export function OwnLink() {
  const messages = useMessages();
  const { user, method } = useSession();
  const query = useQuery({
    queryKey: ["own-identity"],
    queryFn: () => read(api.GET("/api/v1/auth/sso/identity")),
  });
  return (
    <section className="card">
      <QueryResult query={query}>
        {({ linked }) =>
          linked ? (
            <p>{messages.isLinked}</p>
          ) : (
            <Form action={messages.link} onSubmit={link}>
              <p>{user.platform_admin ? messages.linkHintAdministrator : messages.linkHint}</p>
              {method !== "recovery" && (
                <Field label={messages.linkPassword}>
                  <input name="password" type="password" autoComplete="current-password" required />
                </Field>
              )}
            </Form>
          )
        }
      </QueryResult>
    </section>
  );
}
