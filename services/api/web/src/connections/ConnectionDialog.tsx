import { useState } from "react";
import type { Schemas } from "../api/client";
import { invalidator } from "../api/queries";
import { useSession } from "../auth/session";
import { Field } from "../ui/controls";
import { FormDialog } from "../ui/dialogs";
import { useCommonMessages } from "../ui/messages";
import { NameField } from "../ui/NameField";
import { isNewAddress, saveAllowance, saveFields } from "./changes";
import { useMessages } from "./messages";
import { PROVIDERS, type Provider } from "./providers";

type Props = {
  /** Only these may be chosen. */
  providers?: Provider[];
  existing?: Schemas["Connection"];
  onClose: () => void;
  onSaved?: (name: string) => void;
};

export function ConnectionDialog({ existing, providers, onClose, onSaved }: Props) {
  const messages = useMessages();
  const common = useCommonMessages();
  const isAdministrator = useSession().may("platform_admin");
  const [provider, setProvider] = useState<Provider>(
    existing?.provider ?? providers?.[0] ?? "openai",
  );
  const about = PROVIDERS[provider];
  const isBasic = provider !== "ssh" && provider !== "smtp";
  // As this dialog last knew it. A save that failed halfway has moved it on.
  const [stored, setStored] = useState(existing);
  const [address, setAddress] = useState(existing?.base_url ?? "");
  const [withoutSecret, setWithoutSecret] = useState(false);
  const moves = stored !== undefined && isNewAddress(stored, address);
  const dropsSecret = moves && stored.has_secret;
  const hasAllowance = stored?.allowance.private || stored?.allowance.http;
  const needsSecret = about.needsSecret ? moves || !stored : dropsSecret && !withoutSecret;

  async function save(given: Record<string, string>) {
    try {
      const saved = await saveFields(provider, stored, given);
      setStored(saved);
      setAddress(saved.base_url ?? "");
      const isSameAddress = saved.base_url === existing?.base_url;
      if (isAdministrator) await saveAllowance(saved, isSameAddress ? existing : undefined, given);
      await invalidator("connections")();
      onSaved?.(saved.name);
    } catch (error) {
      invalidator("connections")();
      throw error;
    }
  }

  return (
    <FormDialog
      title={stored ? messages.edit(stored.name) : messages.add}
      action={common.save}
      onSubmit={save}
      onClose={onClose}
    >
      {!stored && (
        <>
          <Field label={messages.provider}>
            <select
              value={provider}
              onChange={(event) => setProvider(event.target.value as Provider)}
            >
              {(Object.keys(PROVIDERS) as Provider[])
                .filter((value) => providers?.includes(value) ?? true)
                .map((value) => (
                  <option key={value} value={value}>
                    {messages.providers[value]}
                  </option>
                ))}
            </select>
          </Field>
          <NameField label={messages.name} hint={messages.nameHint} suggested={provider} />
        </>
      )}
      <Field label={messages.address} hint={stored && messages.addressHint}>
        <input
          name="base_url"
          required={about.needsAddress || Boolean(stored?.base_url)}
          placeholder={about.address}
          value={address}
          onChange={(event) => setAddress(event.target.value)}
        />
      </Field>
      <Field
        label={messages.secret}
        hint={
          dropsSecret ? (
            <strong>{messages.dropped}</strong>
          ) : stored?.has_secret ? (
            messages.kept
          ) : (
            messages.secretHint
          )
        }
      >
        {provider === "ssh" ? (
          <textarea
            name="secret"
            required={needsSecret}
            rows={3}
            spellCheck={false}
            autoComplete="off"
          />
        ) : (
          <input name="secret" required={needsSecret} type="password" autoComplete="new-password" />
        )}
      </Field>
      {dropsSecret && !about.needsSecret && (
        <label className="row">
          <input
            type="checkbox"
            checked={withoutSecret}
            onChange={(event) => setWithoutSecret(event.target.checked)}
          />
          {messages.withoutSecret}
        </label>
      )}
      {about.extras?.map((each) => (
        <Field
          key={each}
          label={messages.extras[each]}
          hint={each === "username" && isBasic ? messages.basic : undefined}
        >
          {each === "api" ? (
            <select name={each} defaultValue={existing?.api ?? ""}>
              <option value="">Chat Completions</option>
              <option value="responses">Responses</option>
            </select>
          ) : (
            <input
              name={each}
              required={each === about.needs}
              defaultValue={existing?.[each] ?? ""}
            />
          )}
        </Field>
      ))}
      {about.serves === "models" && (
        <details>
          <summary>{messages.limits}</summary>
          <div className="row">
            {(["max_concurrency", "requests_per_minute"] as const).map((each) => (
              <Field
                key={each}
                label={each === "max_concurrency" ? messages.concurrency : messages.rate}
              >
                <input name={each} type="number" min={1} defaultValue={existing?.[each] ?? ""} />
              </Field>
            ))}
          </div>
        </details>
      )}
      {isAdministrator ? (
        <div className="row wrap">
          <h3>{messages.allowance}</h3>
          {(["private", "http"] as const).map((each) => (
            <label key={each} className="row">
              <input type="checkbox" name={each} defaultChecked={existing?.allowance[each]} />
              {messages[each]}
            </label>
          ))}
        </div>
      ) : (
        <small className="muted">{messages.askAdministrator}</small>
      )}
      {moves && hasAllowance && (
        <p className="callout warn">
          {isAdministrator ? messages.allowanceMoved : messages.allowanceDropped}
        </p>
      )}
    </FormDialog>
  );
}
