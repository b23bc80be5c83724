import type { ReactNode } from "react";
import { getOwn } from "../editor/links";
import { useRelabel } from "../editor/settings/help";
import { HelpText, SettingFrame } from "../editor/settings/SettingFrame";
import { type Aria, type Option, Select, Switch } from "../ui/inputs";
import { DescriptionInput, FileButton, readKey } from "./fileInputs";
import type { KindField } from "./kinds";
import { useMessages } from "./messages";

type ControlProps = {
  field: KindField;
  text: string;
  required: boolean;
  /** The secret is a private key or a key file, whatever its schema says. */
  isKey?: boolean;
  /** The text is the path of a file that holds the secret. */
  isPath?: boolean;
  onChange: (text: string) => void;
};

/** One field of a connection, with the control that its schema calls for. */
export function ConnectionField(props: ControlProps & { hint?: ReactNode; errors: string[] }) {
  const { field, hint, errors } = props;
  const { description: written = "", "x-labels": labels = {} } = field.schema;
  const description = useRelabel()(written, (name) => getOwn(labels, name));
  return (
    <SettingFrame
      label={field.label}
      hint={hint ?? (description && <HelpText text={description} />)}
      notes={errors.map((message) => ({ setting: field.name, message, tone: "bad" }))}
      inline={field.control === "switch"}
    >
      {(aria) => <FieldControl {...props} aria={aria} />}
    </SettingFrame>
  );
}

function FieldControl(props: ControlProps & { aria?: Aria }) {
  const { field, text, required, isKey, isPath, onChange, aria } = props;
  const messages = useMessages();
  const { label, schema, control, isSecret } = field;
  if (control === "switch") {
    return (
      <Switch {...{ label, aria }} on={text === "true"} onChange={(on) => onChange(`${on}`)} />
    );
  }
  if (control === "choice" || control === "union") {
    const options = (schema.enum ?? [])
      .map(String)
      .map((each): Option => [each, schema["x-labels"]?.[each] ?? each]);
    if (schema.default == null) options.unshift(["", required ? "" : messages.byDefault]);
    return <Select {...{ label, aria, options, required, onChange }} value={text} />;
  }
  const example = schema.default ?? schema.examples?.[0];
  const common = {
    ...aria,
    required,
    value: text,
    spellCheck: false,
    autoComplete: "off",
    onChange: (event: { target: { value: string } }) => onChange(event.target.value),
  };
  if (isPath) return <input {...common} placeholder="crm/token" />;
  if (control === "lines" || control === "json") {
    const placeholder = control === "lines" ? messages.oneALine : "JSON";
    return <textarea {...common} rows={3} placeholder={placeholder} />;
  }
  const placeholder = example == null ? undefined : String(example);
  if (control === "description") {
    return <DescriptionInput {...{ text, onChange }} input={{ ...common, placeholder }} />;
  }
  if (schema["x-multiline"] || (isSecret && isKey)) {
    return (
      <>
        <textarea {...common} rows={3} placeholder={placeholder} />
        <FileButton
          text={messages.readFile}
          onFile={async (file) => onChange(await readKey(file))}
        />
      </>
    );
  }
  if (schema["x-editor"]) {
    return <textarea {...common} rows={3} placeholder={placeholder} />;
  }
  if (isSecret) return <input {...common} type="password" autoComplete="new-password" />;
  // Not for fractions: a browser whose menus are in English reads 12,5 there as 125.
  const whole = schema.type === "integer" && {
    type: "number",
    min: schema.minimum,
    max: schema.maximum,
  };
  return <input {...common} {...whole} placeholder={placeholder} />;
}
