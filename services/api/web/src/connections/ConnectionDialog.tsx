import { useState } from "react";
import type { Schemas } from "../api/client";
import { refreshing } from "../api/queries";
import { useSession } from "../auth/session";
import { Field } from "../ui/controls";
import { FormDialog } from "../ui/dialogs";
import { NameField } from "../ui/NameField";
import { useCommonWords } from "../ui/words";
import { isNewAddress, saveAllowance, saveFields } from "./changes";
import { PROVIDERS, type Provider } from "./providers";
import { useWords } from "./words";

type Props = {
  /** Only these may be chosen. */
  providers?: Provider[];
  existing?: Schemas["Connection"];
  onClose: () => void;
  onSaved?: (name: string) => void;
};

export function ConnectionDialog({ existing, providers, onClose, onSaved }: Props) {
  const words = useWords();
  const common = useCommonWords();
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
      await refreshing("connections")();
      onSaved?.(saved.name);
    } catch (error) {
      refreshing("connections")();
      throw error;
    }
  }

  return (
    <FormDialog
      title={stored ? words.edit(stored.name) : words.add}
      action={common.save}
      onSubmit={save}
      onClose={onClose}
    >
      {!stored && (
        <>
          <Field label={words.provider}>
            <select
              value={provider}
              onChange={(event) => setProvider(event.target.value as Provider)}
            >
              {(Object.keys(PROVIDERS) as Provider[])
                .filter((value) => providers?.includes(value) ?? true)
                .map((value) => (
                  <option key={value} value={value}>
                    {words.providers[value]}
                  </option>
                ))}
            </select>
          </Field>
          <NameField label={words.name} hint={words.nameHint} suggested={provider} />
        </>
      )}
      <Field label={words.address} hint={stored && words.addressHint}>
        <input
          name="base_url"
          required={about.needsAddress || Boolean(stored?.base_url)}
          placeholder={about.address}
          value={address}
          onChange={(event) => setAddress(event.target.value)}
        />
      </Field>
      <Field
        label={words.secret}
        hint={
          dropsSecret ? (
            <strong>{words.dropped}</strong>
          ) : stored?.has_secret ? (
            words.kept
          ) : (
            words.secretHint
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
          {words.withoutSecret}
        </label>
      )}
      {about.extras?.map((each) => (
        <Field
          key={each}
          label={words.extras[each]}
          hint={each === "username" && isBasic ? words.basic : undefined}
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
          <summary>{words.limits}</summary>
          <div className="row">
            {(["max_concurrency", "requests_per_minute"] as const).map((each) => (
              <Field key={each} label={each === "max_concurrency" ? words.concurrency : words.rate}>
                <input name={each} type="number" min={1} defaultValue={existing?.[each] ?? ""} />
              </Field>
            ))}
          </div>
        </details>
      )}
      {isAdministrator ? (
        <div className="row wrap">
          <h3>{words.allowance}</h3>
          {(["private", "http"] as const).map((each) => (
            <label key={each} className="row">
              <input type="checkbox" name={each} defaultChecked={existing?.allowance[each]} />
              {words[each]}
            </label>
          ))}
        </div>
      ) : (
        <small className="muted">{words.askAdministrator}</small>
      )}
      {moves && hasAllowance && (
        <p className="callout warn">
          {isAdministrator ? words.allowanceMoved : words.allowanceDropped}
        </p>
      )}
    </FormDialog>
  );
}
