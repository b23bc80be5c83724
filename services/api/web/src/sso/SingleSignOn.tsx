import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, read, type Schemas } from "../api/client";
import { LIVE_QUERY } from "../api/queries";
import { useProviderWindow, WindowOutcome } from "../auth/sso";
import { useMessages as useSettingsMessages } from "../settings/messages";
import { ConfirmButton } from "../ui/ConfirmButton";
import { Button, CopyButton } from "../ui/controls";
import { DeleteButton } from "../ui/DeleteButton";
import { useFormats } from "../ui/messages";
import { Badge, QueryResult } from "../ui/states";
import { LinkedPeople } from "./LinkedPeople";
import { Mappings } from "./Mappings";
import { useMessages } from "./messages";
import { ProviderDialog } from "./ProviderDialog";
import { refresh, SSO_KEY, save, type View } from "./settings";

export function SingleSignOn() {
  const messages = useMessages();
  const query = useQuery({
    ...LIVE_QUERY,
    queryKey: SSO_KEY,
    queryFn: () => read(api.GET("/api/v1/platform/sso")),
  });
  return (
    <>
      <p className="muted">{messages.hint}</p>
      <QueryResult query={query}>
        {(view) => (
          <>
            <Provider view={view} />
            {view.settings && (
              <>
                <Mappings view={view} />
                <Passwords view={view} />
                <LinkedPeople />
              </>
            )}
          </>
        )}
      </QueryResult>
    </>
  );
}

function Provider({ view }: { view: View }) {
  const messages = useMessages();
  const [editing, setEditing] = useState(false);
  const trial = useProviderWindow(() => read(api.POST("/api/v1/platform/sso/trial")));
  const turnOn = useMutation({ mutationFn: () => save(view, { enabled: true }) });
  const { settings } = view;
  return (
    <section className="card stack">
      <div className="row wrap">
        <h2>{messages.provider}</h2>
        {settings && (
          <Badge tone={settings.enabled ? "good" : undefined}>
            {settings.enabled ? messages.isOn : messages.isOff}
          </Badge>
        )}
      </div>
      {settings && <p style={{ overflowWrap: "anywhere" }}>{settings.issuer}</p>}
      <p className="muted">{messages.redirectHint}</p>
      <div className="row">
        <input readOnly aria-label={messages.redirect} value={view.redirect_url} />
        <CopyButton text={view.redirect_url} />
      </div>
      <div className="row wrap">
        <Button look={settings ? undefined : "primary"} onClick={() => setEditing(true)}>
          {settings ? messages.edit : messages.setUp}
        </Button>
        {settings && (
          <Button busy={trial.isOpening} onClick={trial.open}>
            {messages.tryIt}
          </Button>
        )}
        {settings && !settings.enabled && (
          <Button look="primary" busy={turnOn.isPending} onClick={() => turnOn.mutate()}>
            {messages.turnOn}
          </Button>
        )}
        {settings?.enabled && view.passwords && (
          <ConfirmButton
            action={messages.turnOff}
            title={messages.turnOffTitle}
            warning={messages.turnOffWarning}
            onConfirm={() => save(view, { enabled: false })}
          />
        )}
        {settings && view.passwords && (
          <DeleteButton
            name={messages.removalName}
            warning={messages.removal}
            onRemove={() => api.DELETE("/api/v1/platform/sso").then(refresh)}
          />
        )}
      </div>
      <WindowOutcome error={trial.error} url={trial.url} />
      {view.trial && <Trial trial={view.trial} />}
      {editing && <ProviderDialog view={view} onClose={() => setEditing(false)} />}
    </section>
  );
}

function Trial({ trial }: { trial: Schemas["SsoTrial"] }) {
  const messages = useMessages();
  const formats = useFormats();
  const { roles } = useSettingsMessages();
  const facts = trial.profile && [
    [messages.address, trial.profile.email],
    [messages.groups, trial.profile.groups.join(", ")],
    [messages.roles, trial.roles.map(({ org, role }) => `${roles[role]} (${org})`).join(", ")],
  ];
  return (
    <div className="stack" role="status" style={{ overflowWrap: "anywhere" }}>
      <h3>{messages.tried(formats.ago(trial.at))}</h3>
      {trial.error && <p className="callout bad">{trial.error}</p>}
      {facts?.map(([name, value]) => (
        <p key={name}>
          <span className="muted">{name}</span> {value || messages.none}
        </p>
      ))}
      {trial.warnings.map((warning) => (
        <p key={warning} className="callout warn">
          {warning}
        </p>
      ))}
    </div>
  );
}

function Passwords({ view }: { view: View }) {
  const messages = useMessages();
  const set = (enabled: boolean) =>
    api.PUT("/api/v1/platform/sso/passwords", { body: { enabled } }).then(refresh);
  const turnOn = useMutation({ mutationFn: () => set(true) });
  return (
    <>
      <h2>{messages.passwords}</h2>
      <div className="row wrap">
        <p className="grow muted" style={{ flexBasis: 240 }}>
          {view.passwords ? messages.passwordsOn : messages.passwordsOff}{" "}
          {view.passwords && !view.seen_to_work && messages.notSeen}
        </p>
        {view.passwords ? (
          <ConfirmButton
            action={messages.turnPasswordsOff}
            title={messages.turnPasswordsOff}
            warning={messages.passwordsOffWarning}
            disabled={!view.seen_to_work}
            onConfirm={() => set(false)}
          />
        ) : (
          <Button busy={turnOn.isPending} onClick={() => turnOn.mutate()}>
            {messages.turnPasswordsOn}
          </Button>
        )}
      </div>
    </>
  );
}
