import { LogIn } from "lucide-react";
import { useState } from "react";
import { api } from "../api/client";
import { invalidator } from "../api/queries";
import { useSession } from "../auth/session";
import { Button } from "../ui/controls";
import { FormDialog } from "../ui/dialogs";
import { useFormats } from "../ui/messages";
import { Badge, ErrorMessage } from "../ui/states";
import type { Connection } from "./formValues";
import { useMessages } from "./messages";
import { PersonalGrants } from "./PersonalGrants";
import { useConsent } from "./useConsent";

const TONES = { connected: "good", not_connected: "warn", reconnect_needed: "bad" } as const;

type Props = { connection: Connection; canDisconnect?: boolean };

/** Whether a person has connected an account, and the button to do so. Only for such connections. */
export function Consent({ connection: { name, oauth }, canDisconnect }: Props) {
  const messages = useMessages();
  const formats = useFormats();
  const isEditor = useSession().may("editor");
  const consent = useConsent(name);
  const [isLeaving, setLeaving] = useState(false);
  if (!oauth || oauth.state === "automatic") return null;
  if (oauth.state === "per_user") return <PersonalGrants name={name} listed={canDisconnect} />;
  const { state, reason, connected_at, connected_by, attempt_error } = oauth;
  const isConnected = state === "connected";
  const disconnect = () =>
    api
      .DELETE("/api/v1/connections/{name}/grant", { params: { path: { name } } })
      .then(invalidator("connections"));
  return (
    <div className="consent stack">
      <div className="row wrap">
        <span role="status">
          <Badge tone={TONES[state]}>{messages.consentStates[state]}</Badge>
        </span>
        {isConnected && connected_at && connected_by && (
          <small className="muted">
            {messages.connectedBy(connected_by, formats.ago(connected_at))}
          </small>
        )}
        {isEditor && oauth.grant === "authorization_code" && (
          <Button
            look={isConnected ? undefined : "primary"}
            icon={LogIn}
            busy={consent.isStarting}
            onClick={consent.start}
          >
            {state === "not_connected" ? messages.connect : messages.reconnect}
          </Button>
        )}
        {isEditor && isConnected && canDisconnect && (
          <Button onClick={() => setLeaving(true)}>{messages.disconnect}</Button>
        )}
        {!isEditor && !isConnected && <small className="muted">{messages.askEditor}</small>}
      </div>
      {canDisconnect && reason && !isConnected && <p className="callout warn">{reason}</p>}
      {consent.error && <ErrorMessage error={consent.error} />}
      {consent.url ? (
        <p className="callout" role="status">
          {messages.signingIn}{" "}
          <a href={consent.url} target="_blank" rel="noreferrer">
            {messages.openSignIn}
          </a>
        </p>
      ) : (
        attempt_error && (
          <p className="callout bad" role="alert">
            {attempt_error}
          </p>
        )
      )}
      {isLeaving && (
        <FormDialog
          title={`${messages.disconnect} ${name}`}
          action={messages.disconnect}
          danger
          onSubmit={disconnect}
          onClose={() => setLeaving(false)}
        >
          <p>{messages.disconnection}</p>
        </FormDialog>
      )}
    </div>
  );
}
