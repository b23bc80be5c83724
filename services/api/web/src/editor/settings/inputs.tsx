/** The controls of single values. */
import { useState } from "react";
import { stringify } from "yaml";
import { CodeEditor } from "../../ui/CodeEditor";
import { parse, useDraft, writtenAt } from "../draft";
import { faultIn, WRITING } from "../file";
import { asWritten, cutText } from "../spelling";
import { type ControlProps, useForm, useTyped } from "./form";
import { useLabels } from "./labels";
import { placeholdersOf } from "./placeholders";
import { kindOf, numberOrText } from "./schema";
import { useWords } from "./words";

function useEditor({ schema, path, label, aria }: ControlProps) {
  const { id } = useForm();
  const isCondition = schema["x-editor"] === "cel" || path.at(-1) === "when";
  const suggest = () => placeholdersOf(useDraft.getState().nodes, id);
  return {
    label,
    readOnly: useDraft((each) => each.readOnly),
    describedBy: aria?.["aria-describedby"],
    invalid: aria?.["aria-invalid"],
    suggest: schema["x-placeholders"] || isCondition ? suggest : undefined,
  };
}

export function TextInput(props: ControlProps) {
  const { schema, path, value, label, isItem, aria } = props;
  const { set } = useForm();
  const editor = useEditor(props);
  const [text, hold] = useTyped(value, () => String(value ?? ""));
  const onChange = (typed: string) => {
    const read = kindOf(schema) === "number" ? numberOrText(typed) : typed;
    const next = typed || isItem ? read : undefined;
    hold(typed, next);
    set(path, next, true);
  };
  const usual = schema.default ?? schema.examples?.join(", ");
  const placeholder = typeof usual === "object" ? undefined : usual?.toString();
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
  value: string;
  taken?: string[];
  onCommit: (name: string) => void;
};

/** A key or a port, which changes once it is whole. */
export function NameInput({ value, label, aria, taken = [], onCommit }: NameProps) {
  const words = useWords();
  const [text, hold] = useTyped(value, () => value);
  const name = text.trim();
  const isTaken = name !== value && taken.includes(name);
  return (
    <div className="field">
      <input
        {...aria}
        aria-label={label}
        aria-invalid={isTaken || aria?.["aria-invalid"]}
        placeholder={words.name}
        value={text}
        onChange={(event) => hold(event.target.value, value)}
        onKeyDown={(event) => event.key === "Enter" && name && !isTaken && onCommit(name)}
        onBlur={() => {
          hold(value, value);
          if (name && name !== value && !isTaken) onCommit(name);
        }}
      />
      {isTaken && <p className="note bad">{words.taken}</p>}
    </div>
  );
}

/** Any value at all. A text that cannot be read stays in the field, and out of the draft. */
export function YamlInput(props: ControlProps & { onTyping: () => void }) {
  const { path, value, isItem } = props;
  const words = useWords();
  const { id, set } = useForm();
  const editor = useEditor(props);
  const shown = () => stringify(writtenAt(id, path) ?? value, { ...WRITING, lineWidth: 0 });
  const [{ text, fault }, hold] = useTyped<{ text: string; fault?: string }>(value, () => ({
    text: value === undefined ? "" : shown().replace(/^(.*)\n$/, "$1"),
  }));
  const onChange = (typed: string) => {
    props.onTyping();
    const file = parse(typed);
    const cut = cutText(file);
    const found = faultIn(file) ?? (cut && words.cutText(cut));
    if (found) return hold({ text: typed, fault: found }, value);
    const next = typed.trim() || isItem ? asWritten(file.contents, file) : undefined;
    hold({ text: typed }, next);
    set(path, next, true);
  };
  return (
    <>
      <CodeEditor {...editor} language="yaml" value={text} onChange={onChange} />
      {fault && <p className="note bad" role="alert">{`${words.notApplied} ${fault}`}</p>}
    </>
  );
}

export type Option = [value: string, text: string];

type SelectProps = Pick<ControlProps, "label" | "aria"> & {
  value: string;
  options: Option[];
  onChange: (value: string) => void;
};

export function Select({ label, aria, value, options, onChange }: SelectProps) {
  return (
    <select
      {...aria}
      aria-label={label}
      value={value}
      onChange={(event) => onChange(event.target.value)}
    >
      {options.map(([each, text]) => (
        <option key={each} value={each}>
          {text}
        </option>
      ))}
    </select>
  );
}

export function ChoiceInput({ schema, path, value, required, isItem, ...rest }: ControlProps) {
  const words = useWords();
  const labels = useLabels();
  const { set } = useForm();
  const choices = schema.enum ?? [];
  const options = choices.map((each): Option => [String(each), labels.choice(each)]);
  if (schema.default == null && !(value != null && (required || isItem))) {
    options.unshift(["", required ? words.choose : words.byDefault]);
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
          {labels.choice(item)}
        </label>
      ))}
    </fieldset>
  );
}

type SwitchProps = Pick<ControlProps, "label" | "aria"> & {
  on: boolean;
  onChange: (on: boolean) => void;
};

export function Switch({ label, aria, on, onChange }: SwitchProps) {
  return (
    <input
      {...aria}
      type="checkbox"
      role="switch"
      className="switch"
      aria-label={label}
      aria-checked={on}
      checked={on}
      onChange={(event) => onChange(event.target.checked)}
    />
  );
}
