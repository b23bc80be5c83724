/** The choice of how an invitation is mailed, and how that went. */
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, read, type Schemas } from "../api/client";
import { Field } from "../ui/controls";
import { usePreferences } from "../ui/preferences";
import { ErrorMessage } from "../ui/states";
import { useMemberMessages } from "./memberMessages";

export function MailFields() {
  const messages = useMemberMessages();
  const language = usePreferences((each) => each.language);
  const [chosen, setChosen] = useState<string>();
  const {
    data: senders,
    error,
    refetch,
  } = useQuery({
    queryKey: ["invitation-senders"],
    queryFn: async () => (await read(api.GET("/api/v1/invitation-senders"))).items,
  });
  if (!senders) return error && <ErrorMessage error={error} onRetry={() => refetch()} />;
  if (!senders.length) return <p className="muted">{messages.noSender}</p>;
  const name = chosen ?? senders.find((each) => each.set_by_owner)?.connection ?? "";
  const sender = senders.find((each) => each.connection === name);
  return (
    <>
      <Field
        label={messages.sendThrough}
        hint={sender && !sender.set_by_owner && messages.editorsSender}
      >
        <select name="connection" value={name} onChange={(event) => setChosen(event.target.value)}>
          {senders.map(({ connection }) => (
            <option key={connection}>{connection}</option>
          ))}
          <option value="">{messages.noMail}</option>
        </select>
      </Field>
      {sender && (
        <Field label={messages.language}>
          <select name="language" defaultValue={language}>
            <option value="en">English</option>
            <option value="fr">Français</option>
          </select>
        </Field>
      )}
    </>
  );
}

export function MailOutcome({
  invitation: { mail, email },
}: {
  invitation: Schemas["Invitation"];
}) {
  const messages = useMemberMessages();
  if (mail.status === "sent") return <p className="callout good">{messages.sent(email ?? "")}</p>;
  return (
    <p className="callout warn">
      {mail.status === "unknown" ? messages.unknown : messages.notSent} {mail.reason}
    </p>
  );
}
