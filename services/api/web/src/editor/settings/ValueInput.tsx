/** A value that may be of any type, beside a menu that shows and changes its type. */
import { CodeEditor } from "../../ui/CodeEditor";
import { writtenAt } from "../draft";
import { release } from "../unapplied";
import { choose } from "./changes";
import { type ControlProps, useForm, useTyped } from "./form";
import { type Option, placeholderOf, Select, useEditor } from "./inputs";
import { useLabels } from "./labels";
import { NotApplied, useFieldText, useWaiting } from "./NotApplied";
import { BLANKS, guessType, readAs, textOf, typeOf, VALUE_TYPES, type ValueType } from "./values";
import { useWords } from "./words";

/** With no `type`, as in a field that began empty, what is typed decides. */
type Typed = { text: string; type?: ValueType };

export function ValueInput(props: ControlProps) {
  const { schema, path, value, label, isItem } = props;
  const words = useWords();
  const labels = useLabels();
  const { id, catalog, set } = useForm();
  const editor = useEditor(props);
  const waiting = useWaiting(path);
  const [typed, hold] = useTyped<Typed>(value, () =>
    value === undefined || value === "" || (value === null && !isItem)
      ? { text: "" }
      : { text: textOf(writtenAt(id, path) ?? value), type: typeOf(value) },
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
    release(waiting);
    const { value: next, fault } = readAs(to, text);
    if (fault || to === "null" || text === textOf(BLANKS[type])) {
      hold({ text: textOf(BLANKS[to]), type: to }, BLANKS[to]);
      choose(catalog, id, path, { from: type, to, blank: BLANKS[to] });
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
        label={words.typeOf(label)}
        value={type}
        options={types.map((each): Option => [each, words.valueTypes[each]])}
        onChange={(to) => changeType(to as ValueType)}
      />
      <NotApplied path={path} />
    </div>
  );
}
