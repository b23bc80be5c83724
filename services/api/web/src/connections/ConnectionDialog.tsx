import { useRef, useState } from "react";
import { api, type Schemas } from "../api/client";
import { refreshing } from "../api/queries";
import { useSession } from "../auth/session";
import { Field } from "../ui/controls";
import { FormDialog } from "../ui/dialogs";
import { useCommonWords } from "../ui/words";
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
  const created = useRef<string>(undefined);

  async function save(given: Record<string, string>) {
    const name = existing?.name ?? given.name ?? "";
    const params = { path: { name } };
    const body: Schemas["ConnectionChange"] = {
      ...Object.fromEntries((about.extras ?? []).map((each) => [each, given[each] || null])),
      base_url: given.base_url || undefined,
      secret: given.secret || undefined,
      max_concurrency: Number(given.max_concurrency) || null,
      requests_per_minute: Number(given.requests_per_minute) || null,
    };
    // If only the allowance failed, the next try must not add the connection again.
    if (existing || created.current === name) {
      await api.PATCH("/api/v1/connections/{name}", { params, body });
    } else {
      await api.POST("/api/v1/connections", { body: { ...body, name, provider } });
      created.current = name;
    }
    const allowance = { private: "private" in given, http: "http" in given };
    if (isAdministrator && (existing || allowance.private || allowance.http)) {
      await api.PUT("/api/v1/connections/{name}/allowance", { params, body: allowance });
    }
    await refreshing("connections")();
    onSaved?.(name);
  }

  return (
    <FormDialog
      title={existing ? words.edit(existing.name) : words.add}
      action={common.save}
      onSubmit={save}
      onClose={onClose}
    >
      {!existing && (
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
          <Field label={words.name} hint={words.nameHint}>
            <input key={provider} name="name" required defaultValue={provider} />
          </Field>
        </>
      )}
      <Field label={words.address} hint={existing && words.addressHint}>
        <input
          name="base_url"
          required={about.needsAddress}
          placeholder={about.address}
          defaultValue={existing?.base_url ?? ""}
        />
      </Field>
      <Field label={words.secret} hint={existing?.has_secret ? words.kept : words.secretHint}>
        {provider === "ssh" ? (
          <textarea name="secret" rows={3} spellCheck={false} autoComplete="off" />
        ) : (
          <input name="secret" type="password" autoComplete="new-password" />
        )}
      </Field>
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
            <input name={each} defaultValue={existing?.[each] ?? ""} />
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
    </FormDialog>
  );
}
