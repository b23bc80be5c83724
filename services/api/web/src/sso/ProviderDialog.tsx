import { useState } from "react";
import { Field } from "../ui/controls";
import { FormDialog } from "../ui/dialogs";
import { useCommonMessages } from "../ui/messages";
import { useMessages } from "./messages";
import { type Settings, save, type View } from "./settings";

const words = (text = "") => text.split(/[\s,]+/).filter(Boolean);
const minutes = (seconds: number | string) => Number(seconds) / 60;

function parameters(text = "") {
  const pairs = text.split(/\s+/).filter(Boolean);
  return Object.fromEntries(
    pairs.map((pair) => pair.split(/=(.*)/, 2)).map(([k, v]) => [k, v ?? ""]),
  );
}

export function ProviderDialog({ view, onClose }: { view: View; onClose: () => void }) {
  const messages = useMessages();
  const common = useCommonMessages();
  // As the form was filled from it, so that a later change by someone else is not overwritten.
  const [seen] = useState(view);
  const stored = seen.settings as Settings | null;
  const [issuer, setIssuer] = useState(stored?.issuer ?? "");
  const [fromFile, setFromFile] = useState(Boolean(seen.secret_file));
  const isMoved = issuer.trim() !== stored?.issuer;

  function submit(given: Record<string, string>) {
    const secret = fromFile ? { file: given.file ?? "" } : given.secret;
    return save(seen, {
      issuer,
      client_id: given.client_id,
      client_secret: secret || (seen.secret_file ? null : undefined),
      label: given.label || null,
      groups_claim: given.groups_claim,
      allowance: { private: Boolean(given.private), http: Boolean(given.http) },
      scopes: words(given.scopes),
      trusted_domains: words(given.domains),
      authorize_params: parameters(given.parameters),
      recheck_every: Math.round(Number(given.recheck) * 60),
      lifetime: Math.round(Number(given.lifetime) * 60),
    });
  }
  const secretHint = isMoved ? messages.secretDropped : messages.secretKept;
  const extra = Object.entries(stored?.authorize_params ?? {}).map((pair) => pair.join("="));
  return (
    <FormDialog
      title={stored ? messages.edit : messages.setUp}
      action={common.save}
      onSubmit={submit}
      onClose={onClose}
    >
      <Field label={messages.issuer} hint={messages.issuerHint}>
        <input
          type="url"
          required
          placeholder="https://id.example.com/realms/acme"
          value={issuer}
          onChange={(event) => setIssuer(event.target.value)}
        />
      </Field>
      <Field label={messages.clientId}>
        <input name="client_id" required autoComplete="off" defaultValue={stored?.client_id} />
      </Field>
      {fromFile ? (
        <Field key={`file ${isMoved}`} label={messages.secretFile}>
          <input name="file" required defaultValue={isMoved ? "" : (seen.secret_file ?? "")} />
        </Field>
      ) : (
        <Field label={messages.secret} hint={seen.has_secret && !seen.secret_file && secretHint}>
          <input name="secret" type="password" autoComplete="new-password" />
        </Field>
      )}
      <label className="row">
        <input
          type="checkbox"
          checked={fromFile}
          onChange={(event) => setFromFile(event.target.checked)}
        />
        {messages.fromFile}
      </label>
      <Field label={messages.label}>
        <input name="label" defaultValue={stored?.label ?? ""} />
      </Field>
      <Field label={messages.groupsClaim} hint={messages.groupsClaimHint}>
        <input name="groups_claim" required defaultValue={stored?.groups_claim ?? "groups"} />
      </Field>
      {(["private", "http"] as const).map((each) => (
        <label key={each} className="row">
          <input type="checkbox" name={each} defaultChecked={stored?.allowance[each]} />
          {messages[each]}
        </label>
      ))}
      <details>
        <summary>{messages.more}</summary>
        <div className="stack" style={{ marginTop: 12 }}>
          <Field label={messages.scopes}>
            <input
              name="scopes"
              defaultValue={stored?.scopes.join(" ") ?? "openid email profile offline_access"}
            />
          </Field>
          <Field label={messages.domains} hint={messages.domainsHint}>
            <input name="domains" defaultValue={stored?.trusted_domains.join(" ")} />
          </Field>
          <Field label={messages.parameters} hint={messages.parametersHint}>
            <input name="parameters" defaultValue={extra.join(" ")} />
          </Field>
          <Field label={messages.recheck}>
            <input
              name="recheck"
              type="number"
              step="any"
              defaultValue={minutes(stored?.recheck_every ?? 600)}
            />
          </Field>
          <Field label={messages.lifetime} hint={messages.lifetimeHint}>
            <input
              name="lifetime"
              type="number"
              step="any"
              defaultValue={minutes(stored?.lifetime ?? 3600)}
            />
          </Field>
        </div>
      </details>
    </FormDialog>
  );
}
