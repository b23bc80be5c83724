import "../editor/settings/settings.css";
import { Fragment, useState } from "react";
import { Problem, type Schemas } from "../api/client";
import { invalidator } from "../api/queries";
import { useSession } from "../auth/session";
import { Collapsible } from "../editor/settings/SettingFrame";
import { Button } from "../ui/controls";
import { Dialog, FormDialog } from "../ui/dialogs";
import { useCommonMessages } from "../ui/messages";
import { NameField } from "../ui/NameField";
import { QueryResult } from "../ui/states";
import { ConnectionField } from "./ConnectionField";
import {
  type Connection,
  changedFields,
  changesAddress,
  choiceOf,
  type Edits,
  editsFrom,
  isMounted,
  mountKey,
  shownFields,
  textOf,
} from "./formValues";
import { KindMenu } from "./KindMenu";
import { type ConnectionKind, type KindField, type Preset, useConnectionKinds } from "./kinds";
import { useMessages } from "./messages";
import { RedirectAddress } from "./RedirectAddress";
import { changeConnection, createConnection, saveAllowance } from "./save";
import { VouchingWarning } from "./Vouching";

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
  const [preset, setPreset] = useState<Preset>();
  // As this dialog last knew it. A save that failed halfway has moved it on.
  const [stored, setStored] = useState(existing);
  const [edits, setEdits] = useState<Edits>({});
  const [errors, setErrors] = useState<Schemas["Finding"][]>([]);
  const [withoutSecret, setWithoutSecret] = useState(false);

  const kind = kinds.find((each) => each.provider === provider) ?? first;
  const form = { fields: kind.fields, stored, edits };
  const fields = shownFields(form);
  const moves = changesAddress(form);
  const changed = changedFields(form);
  const mayDisconnect =
    ["connected", "per_user"].includes(stored?.oauth?.state ?? "") &&
    (moves ||
      fields.some(
        ({ name, isSecret, schema }) => name in changed && !isSecret && !schema["x-advanced"],
      ));
  const grant = choiceOf(form, "grant");
  const redirectUri = (grant ?? "authorization_code") === "authorization_code" && kind.redirectUri;
  const isKey = grant === "jwt_bearer" || choiceOf(form, "client_auth") === "private_key_jwt";
  const isSet = (field: KindField) => Boolean(stored?.secrets.includes(field.name));
  const droppable = fields.filter((field) => moves && isSet(field) && !field.required);
  const advanced = fields.filter((field) => field.schema["x-advanced"] && !field.required);
  const isFilled = (field: KindField) =>
    !["", textOf(field, undefined, {})].includes(textOf(field, stored, edits));
  const errorsOf = (field: KindField) => errors.filter((error) => placeOf(error, fields) === field);

  function chooseKind(chosen: string, chosenPreset?: Preset) {
    const next = kinds.find((each) => each.provider === chosen)?.fields ?? [];
    // What was typed stays in a field of the same sort, so no secret comes to be shown.
    const isShared = (field: KindField) =>
      Object.hasOwn(edits, field.name) &&
      field.control === "text" &&
      !isMounted(field, edits) &&
      next.some(
        (each) =>
          each.name === field.name && each.control === "text" && each.isSecret === field.isSecret,
      );
    const kept = fields.filter(isShared).map(({ name }) => [name, edits[name]]);
    // A preset is about one vendor, to which a secret that was typed for another must not go.
    const typed = preset ? {} : Object.fromEntries(kept);
    setEdits(chosenPreset ? editsFrom(next, chosenPreset.fields) : typed);
    setPreset(chosenPreset);
    setErrors([]);
    setProvider(chosen);
  }

  async function save(given: Record<string, string>) {
    setErrors([]);
    try {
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
      const allShown = error.findings.every((each) => placeOf(each, fields));
      throw allShown ? new Problem(error.status, error.code, messages.correctFields) : error;
    }
  }

  function isRequired(field: KindField) {
    if (field.isAddress && !field.variant)
      return field.required || textOf(field, stored, {}) !== "";
    if (!field.isSecret) return field.required;
    return field.required ? moves || !isSet(field) : droppable.includes(field) && !withoutSecret;
  }

  function draw(field: KindField) {
    const file = stored?.secret_files?.[field.name];
    const kept = file ? messages.keptFile(file) : messages.kept;
    const secretHint = moves ? <strong>{messages.dropped}</strong> : kept;
    const isPath = isMounted(field, edits);
    return (
      <Fragment key={field.name}>
        {/* A provider asks for it before it gives a client's ID. */}
        {redirectUri && field.key === "client_id" && <RedirectAddress address={redirectUri} />}
        <ConnectionField
          field={field}
          text={textOf(field, stored, edits)}
          required={isRequired(field)}
          isKey={isKey}
          isPath={isPath}
          hint={isPath ? messages.mountedHint : isSet(field) ? secretHint : undefined}
          errors={errorsOf(field).map((error) => error.message)}
          onChange={(text) => {
            setEdits((typed) => ({ ...typed, [field.name]: text }));
            setErrors(errors.filter((error) => placeOf(error, fields) !== field));
          }}
        />
        {field.isSecret && isAdministrator && (
          <Button
            className="add"
            onClick={() =>
              setEdits((typed) => ({ ...typed, [field.name]: "", [mountKey(field)]: `${!isPath}` }))
            }
          >
            {isPath ? messages.typeIt : messages.mountIt}
          </Button>
        )}
      </Fragment>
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
          <KindMenu {...{ kinds, kind, preset }} onChoose={chooseKind} />
          <NameField
            label={messages.name}
            hint={messages.nameHint}
            suggested={preset?.name ?? kind.provider}
          />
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
            count={advanced.filter((field) => isSet(field) || isFilled(field)).length}
            hasError={advanced.some((field) => errorsOf(field).length || droppable.includes(field))}
          >
            {advanced.map(draw)}
          </Collapsible>
        )}
      </div>
      {mayDisconnect && <p className="callout warn">{messages.mayDisconnect}</p>}
      <VouchingWarning connection={stored} />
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

/** The field that an error is about: one inside a union, or else the union itself. */
function placeOf({ setting }: Schemas["Finding"], fields: KindField[]): KindField | undefined {
  const named = (name: unknown) => fields.find((field) => field.name === name);
  return named(setting) ?? named(setting?.split(".")[0]);
}
