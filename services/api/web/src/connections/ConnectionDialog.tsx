import "../editor/settings/settings.css";
import { useState } from "react";
import { Problem, type Schemas } from "../api/client";
import { invalidator } from "../api/queries";
import { useSession } from "../auth/session";
import { Collapsible, HelpText } from "../editor/settings/SettingFrame";
import { Field } from "../ui/controls";
import { Dialog, FormDialog } from "../ui/dialogs";
import { useCommonMessages } from "../ui/messages";
import { NameField } from "../ui/NameField";
import { QueryResult } from "../ui/states";
import { ConnectionField } from "./ConnectionField";
import { type Connection, changedFields, changesAddress, type Edits, textOf } from "./formValues";
import { type ConnectionKind, type KindField, useConnectionKinds } from "./kinds";
import { useMessages } from "./messages";
import { changeConnection, createConnection, saveAllowance } from "./save";

type Props = {
  /** Only these may be chosen. */
  providers?: string[];
  existing?: Connection;
  onClose: () => void;
  onSaved?: (name: string) => void;
};

/** Adds or edits a connection, in a form that is drawn from its kind's schema. */
export function ConnectionDialog({ providers, ...props }: Props) {
  const messages = useMessages();
  const query = useConnectionKinds();
  const { existing, onClose } = props;
  const allowed = existing ? [existing.provider] : providers;
  const kinds = query.data?.filter((kind) => allowed?.includes(kind.provider) ?? true);
  const first = kinds?.find((kind) => kind.provider === allowed?.[0]) ?? kinds?.[0];
  if (kinds && first) return <ConnectionForm {...props} {...{ kinds, first }} />;
  return (
    <Dialog title={existing ? messages.edit(existing.name) : messages.add} onClose={onClose}>
      <QueryResult query={query}>
        {() => <p className="callout warn">{messages.notInstalled}</p>}
      </QueryResult>
    </Dialog>
  );
}

type FormProps = Omit<Props, "providers"> & { kinds: ConnectionKind[]; first: ConnectionKind };

function ConnectionForm({ kinds, first, existing, onClose, onSaved }: FormProps) {
  const messages = useMessages();
  const common = useCommonMessages();
  const isAdministrator = useSession().may("platform_admin");
  const [provider, setProvider] = useState(first.provider);
  // As this dialog last knew it. A save that failed halfway has moved it on.
  const [stored, setStored] = useState(existing);
  const [edits, setEdits] = useState<Edits>({});
  const [errors, setErrors] = useState<Schemas["Finding"][]>([]);
  const [withoutSecret, setWithoutSecret] = useState(false);

  const kind = kinds.find((each) => each.provider === provider) ?? first;
  const { fields } = kind;
  const moves = changesAddress(fields, stored, edits);
  const isSet = (field: KindField) => Boolean(stored?.secrets.includes(field.name));
  const droppable = fields.filter((field) => moves && isSet(field) && !field.required);
  const advanced = fields.filter((field) => field.schema["x-advanced"] && !field.required);
  const errorsOf = (field: KindField) => errors.filter((error) => isAbout(error, field));

  function chooseKind(chosen: string) {
    const next = kinds.find((each) => each.provider === chosen)?.fields ?? [];
    // What was typed stays in a field of the same sort, so no secret comes to be shown.
    const isShared = (field: KindField) =>
      Object.hasOwn(edits, field.name) &&
      field.control === "text" &&
      next.some(
        (each) =>
          each.name === field.name && each.control === "text" && each.isSecret === field.isSecret,
      );
    const kept = fields.filter(isShared).map(({ name }) => [name, edits[name]]);
    setEdits(Object.fromEntries(kept));
    setErrors([]);
    setProvider(chosen);
  }

  async function save(given: Record<string, string>) {
    setErrors([]);
    try {
      const changed = changedFields(fields, stored, edits);
      const saved = await (stored
        ? changeConnection(stored, changed)
        : createConnection(given.name ?? "", kind.provider, changed));
      setStored(saved);
      // The server has its own spelling of an address.
      const addresses = fields.filter((field) => field.isAddress);
      const respelt = addresses.map((field) => [field.name, textOf(field, saved, {})]);
      setEdits((typed) => ({ ...typed, ...Object.fromEntries(respelt) }));
      const isSameAddress = saved.address === existing?.address;
      if (isAdministrator) await saveAllowance(saved, isSameAddress ? existing : undefined, given);
      await invalidator("connections")();
      onSaved?.(saved.name);
    } catch (error) {
      invalidator("connections")();
      if (!(error instanceof Problem && error.findings.length)) throw error;
      setErrors(error.findings);
      const allShown = error.findings.every((each) => fields.some((field) => isAbout(each, field)));
      throw allShown ? new Problem(error.status, error.code, messages.correctFields) : error;
    }
  }

  function isRequired(field: KindField) {
    if (field.isAddress) return field.required || textOf(field, stored, {}) !== "";
    if (!field.isSecret) return field.required;
    return field.required ? moves || !isSet(field) : droppable.includes(field) && !withoutSecret;
  }

  function draw(field: KindField) {
    const secretHint = moves ? <strong>{messages.dropped}</strong> : messages.kept;
    return (
      <ConnectionField
        key={field.name}
        field={field}
        text={textOf(field, stored, edits)}
        required={isRequired(field)}
        hint={isSet(field) ? secretHint : undefined}
        errors={errorsOf(field).map((error) => error.message)}
        onChange={(text) => {
          setEdits((typed) => ({ ...typed, [field.name]: text }));
          setErrors(errors.filter((error) => !isAbout(error, field)));
        }}
      />
    );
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
          <Field
            label={messages.provider}
            hint={kind.description && <HelpText text={kind.description} />}
          >
            <select value={kind.provider} onChange={(event) => chooseKind(event.target.value)}>
              {kinds.map((each) => (
                <option key={each.provider} value={each.provider}>
                  {each.title}
                </option>
              ))}
            </select>
          </Field>
          <NameField label={messages.name} hint={messages.nameHint} suggested={kind.provider} />
        </>
      )}
      <div className="settings stack">
        {fields.filter((field) => !advanced.includes(field)).map(draw)}
        {droppable.length > 0 && (
          <label className="row">
            <input
              type="checkbox"
              checked={withoutSecret}
              onChange={(event) => setWithoutSecret(event.target.checked)}
            />
            {fields.filter(isSet).length > 1 ? messages.withoutSecrets : messages.withoutSecret}
          </label>
        )}
        {advanced.length > 0 && (
          <Collapsible
            title={messages.more}
            count={advanced.filter((field) => isSet(field) || textOf(field, stored, edits)).length}
            hasError={advanced.some((field) => errorsOf(field).length || droppable.includes(field))}
          >
            {advanced.map(draw)}
          </Collapsible>
        )}
      </div>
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
      {moves && (stored?.allowance.private || stored?.allowance.http) && (
        <p className="callout warn">
          {isAdministrator ? messages.allowanceMoved : messages.allowanceDropped}
        </p>
      )}
    </FormDialog>
  );
}

function isAbout({ setting }: Schemas["Finding"], { name }: KindField): boolean {
  return setting?.split(".")[0] === name;
}
