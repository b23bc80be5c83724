/** The controls for single values. */
import { useState } from "react";
import { CodeEditor } from "../../ui/CodeEditor";
import { type Option, Select } from "../../ui/inputs";
import { useUnsaved } from "../../ui/UnsavedGuard";
import { type Path, rawValueAt, useDraft } from "../draft";
import { type ControlProps, useForm, useTypedText } from "./formContext";
import { useLabels } from "./labels";
import { useMessages } from "./messages";
import { useTables } from "./pickerQueries";
import { placeholdersOf, RESPONSE_PLACEHOLDERS } from "./placeholders";
import { controlKindOf, numberOrText, type Schema } from "./schema";
import { namePath, UnappliedNotice, useFieldText } from "./UnappliedNotice";
import { readYaml, textOf, yamlOf } from "./values";

export function placeholderOf(schema: Schema): string | undefined {
  // Of several, a list would read as one value.
  const usual = schema.default ?? schema.examples?.at(-1);
  return typeof usual === "object" ? undefined : usual?.toString();
}

export function useCodeEditorProps({ schema, path, label, aria }: ControlProps) {
  const { id } = useForm();
  const isCondition = schema["x-editor"] === "cel" || path.at(-1) === "when";
  const readsTable = useDraft(({ nodes }) =>
    Object.values(nodes).some((node) => node.type === "evaluation_trigger"),
  );
  const tables = useTables(readsTable).data;
  const own = path.at(-1) === "fail_when" ? RESPONSE_PLACEHOLDERS : [];
  const suggest = () =>
    schema["x-suggests"] ?? [...own, ...placeholdersOf(useDraft.getState().nodes, id, tables)];
  // A statement takes its values from `params`.
  const takesPlaceholders = schema["x-placeholders"] && schema["x-editor"] !== "sql";
  return {
    label,
    readOnly: useDraft((each) => each.readOnly),
    describedBy: aria?.["aria-describedby"],
    invalid: aria?.["aria-invalid"],
    suggest: takesPlaceholders || isCondition ? suggest : undefined,
  };
}

export function TextInput(props: ControlProps) {
  const { schema, path, value, label, isItem, aria } = props;
  const { id, set } = useForm();
  const editor = useCodeEditorProps(props);
  const [text, hold] = useTypedText(value, () => textOf(rawValueAt(id, path) ?? value));
  const onChange = (typed: string) => {
    const read = controlKindOf(schema) === "number" ? numberOrText(typed) : typed;
    const next = typed || isItem ? read : undefined;
    hold(typed, next);
    set(path, next, true);
  };
  const placeholder = placeholderOf(schema);
  const isLong = text.includes("\n") || (placeholder?.length ?? 0) > 45;
  // Chosen once: a field that changed its kind under the caret would lose the focus.
  const [wasLong] = useState(isLong);
  const language = schema["x-editor"] ?? (wasLong || (isLong && !editor.suggest) ? "text" : "line");
  if (language !== "line" || editor.suggest) {
    return <CodeEditor {...editor} {...{ language, placeholder, onChange }} value={text} />;
  }
  return (
    <input
      {...aria}
      aria-label={label}
      autoComplete="off"
      placeholder={placeholder}
      value={text}
      onChange={(event) => onChange(event.target.value)}
    />
  );
}

type NameProps = Pick<ControlProps, "label" | "aria"> & {
  /** Of what it names. */
  path: Path;
  value: string;
  taken: string[];
  onCommit: (name: string) => void;
};

/** Why a name cannot take the place of `value`. */
export function nameError(name: string, value: string, taken: string[]): string | undefined {
  if (name === value) return undefined;
  if (!name) return useMessages.now().nameless;
  return taken.includes(name) ? useMessages.now().taken : undefined;
}

/** Edits a key or a port's name. The change applies on Enter or on leaving the field. */
export function NameInput({ path, value, label, aria, taken, onCommit }: NameProps) {
  const messages = useMessages();
  const [applied, hold] = useTypedText(value, () => value);
  const { text, fault, onChange } = useFieldText({
    path: namePath(path),
    label,
    applied,
    faultOf: (typed) => nameError(typed.trim(), value, taken),
    apply: (typed) => hold(typed, value),
  });
  const isNew = !fault && text !== value && text.trim() !== value;
  const commit = async () => {
    hold(value, value);
    if (isNew) onCommit(text.trim());
  };
  useUnsaved({ isUnsaved: () => isNew, save: commit });
  return (
    <div className="field">
      <input
        {...aria}
        aria-label={label}
        aria-invalid={Boolean(fault) || aria?.["aria-invalid"]}
        placeholder={messages.name}
        value={text}
        onChange={(event) => onChange(event.target.value)}
        onKeyDown={(event) => event.key === "Enter" && commit()}
        onBlur={commit}
      />
      <UnappliedNotice path={namePath(path)} />
    </div>
  );
}

/** Edits any value as YAML. A text that cannot be read stays in the field, and out of the draft. */
export function YamlInput(props: ControlProps & { onTyping: () => void }) {
  const { path, value, label, isItem } = props;
  const { id, set } = useForm();
  const editor = useCodeEditorProps(props);
  const [applied, hold] = useTypedText(value, () => yamlOf(rawValueAt(id, path) ?? value));
  const { text, fault, onChange } = useFieldText({
    path,
    label,
    control: "yaml",
    applied,
    faultOf: (typed) => readYaml(typed, value).fault,
    apply(typed) {
      props.onTyping();
      const next = typed.trim() || isItem ? readYaml(typed).value : undefined;
      hold(typed, next);
      set(path, next, true);
    },
  });
  return (
    <>
      <CodeEditor
        {...editor}
        invalid={editor.invalid || Boolean(fault)}
        language="yaml"
        value={text}
        onChange={onChange}
      />
      <UnappliedNotice path={path} />
    </>
  );
}

export function ChoiceInput({ schema, path, value, required, isItem, ...rest }: ControlProps) {
  const messages = useMessages();
  const labels = useLabels();
  const { set } = useForm();
  const choices = schema.enum ?? [];
  const options = choices.map((each): Option => [String(each), labels.choice(each, schema)]);
  if (schema.default == null && !(value != null && (required || isItem))) {
    options.unshift(["", required ? messages.choose : messages.byDefault]);
  }
  const onChange = (chosen: string) =>
    set(
      path,
      choices.find((each) => String(each) === chosen),
    );
  return <Select {...rest} {...{ options, onChange }} value={`${value ?? schema.default ?? ""}`} />;
}

export function ChoicesInput({ schema, path, value, label }: ControlProps) {
  const labels = useLabels();
  const { set } = useForm();
  const chosen = [value ?? schema.default].find(Array.isArray) ?? [];
  const toggle = (item: unknown) =>
    set(path, chosen.includes(item) ? chosen.filter((each) => each !== item) : [...chosen, item]);
  return (
    <fieldset className="row wrap choices" aria-label={label}>
      {schema.items?.enum?.map((item) => (
        <label key={String(item)} className="row">
          <input type="checkbox" checked={chosen.includes(item)} onChange={() => toggle(item)} />
          {labels.choice(item, schema.items)}
        </label>
      ))}
    </fieldset>
  );
}
