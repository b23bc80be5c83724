/** Edits a value of any type, beside a menu that shows and changes its type. */
import { CodeEditor } from "../../ui/CodeEditor";
import { type Option, Select } from "../../ui/inputs";
import { rawValueAt } from "../draft";
import { dropUnapplied } from "../unappliedText";
import { switchChoice } from "./changes";
import { type ControlProps, useForm, useTypedText } from "./formContext";
import { placeholderOf, useCodeEditorProps } from "./inputs";
import { useLabels } from "./labels";
import { useMessages } from "./messages";
import { UnappliedNotice, useFieldText, useUnappliedField } from "./UnappliedNotice";
import { BLANKS, guessType, readAs, textOf, typeOf, VALUE_TYPES, type ValueType } from "./values";

/**
 * The text in the field, and its type. With no `type`, as in a field that began empty, what is
 * typed decides.
 */
type TypedText = { text: string; type?: ValueType };

export function ValueInput(props: ControlProps) {
  const { schema, path, value, label, isItem } = props;
  const messages = useMessages();
  const labels = useLabels();
  const { id, catalog, set } = useForm();
  const editor = useCodeEditorProps(props);
  const waiting = useUnappliedField(path);
  const [typed, hold] = useTypedText<TypedText>(value, () =>
    value === undefined || value === "" || (value === null && !isItem)
      ? { text: "" }
      : { text: textOf(rawValueAt(id, path) ?? value), type: typeOf(value) },
  );
  const fixed = VALUE_TYPES.find((each) => each === waiting?.control) ?? typed.type;
  const read = (text: string) => (text || isItem ? readAs(fixed ?? guessType(text), text) : {});
  const { text, fault, onChange } = useFieldText({
    path,
    label,
    control: fixed,
    applied: typed.text,
    faultOf: (text) => read(text).fault,
    apply(text) {
      // After a slip, the text that comes back may be the empty one that the field began with.
      const next = read(text).value ?? (isItem ? "" : undefined);
      // JSON stays JSON, so that a slip in it is reported and not sent as a text.
      hold({ text, type: fixed ?? (typeOf(next) === "json" ? "json" : undefined) }, next);
      set(path, next, true);
    },
  });
  const type = fixed ?? guessType(text);

  /** Keeps the text if the new type can read it. If not, the value comes back with its type. */
  const changeType = (to: ValueType) => {
    dropUnapplied(waiting);
    const { value: next, fault } = readAs(to, text);
    if (fault || to === "null" || text === textOf(BLANKS[type])) {
      hold({ text: textOf(BLANKS[to]), type: to }, BLANKS[to]);
      switchChoice(catalog, id, path, { from: type, to, blank: BLANKS[to] });
    } else {
      hold({ text, type: to }, next);
      set(path, next);
    }
  };
  const types = VALUE_TYPES.filter((each) => isItem || each !== "null");
  const language = { text: schema["x-editor"] ?? "text", number: "line", json: "yaml" };
  return (
    <div className={`typed-value ${type}`}>
      {fixed === "boolean" ? (
        <Select
          {...{ label, onChange }}
          value={text}
          options={["true", "false"].map((each): Option => [each, labels.choice(each)])}
        />
      ) : (
        fixed !== "null" && (
          <CodeEditor
            {...editor}
            invalid={editor.invalid || Boolean(fault)}
            language={language[fixed ?? "text"]}
            placeholder={placeholderOf(schema)}
            value={text}
            onChange={onChange}
          />
        )
      )}
      <Select
        label={messages.typeOf(label)}
        value={type}
        options={types.map((each): Option => [each, messages.valueTypes[each]])}
        onChange={(to) => changeType(to as ValueType)}
      />
      <UnappliedNotice path={path} />
    </div>
  );
}
