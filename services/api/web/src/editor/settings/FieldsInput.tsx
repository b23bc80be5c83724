/** A schema, built as a list of named fields. */
import { Plus, X } from "lucide-react";
import { Button, IconButton } from "../../ui/controls";
import { FIELDS, type Field, JSON_SCHEMA, type Notation, type Shape } from "./fields";
import { type ControlProps, useForm, useTyped } from "./form";
import { Select } from "./inputs";
import { useWords } from "./words";

export function notationOf({ schema }: ControlProps): Notation | undefined {
  if (schema["x-editor"] === "json-schema") return JSON_SCHEMA;
  const isField = ["name", "type", "values", "fields"].every(
    (key) => schema.items?.properties?.[key],
  );
  return isField ? FIELDS : undefined;
}

export function FieldsInput(props: ControlProps) {
  const { path, value, label } = props;
  const { set } = useForm();
  const notation = notationOf(props) as Notation;
  // A field with no name yet is only here, not in the file.
  const [fields, hold] = useTyped(value, () => notation.read(value) ?? []);
  const onChange = (next: Field[]) => {
    const written = notation.write(next, value);
    hold(next, written);
    set(path, written, true);
  };
  return <Fields {...{ fields, label, onChange }} types={notation.types} />;
}

type Common = { types: Notation["types"]; label: string };
type FieldsProps = Common & { fields: Field[]; onChange: (fields: Field[]) => void };

function Fields({ fields, types, label, onChange }: FieldsProps) {
  const words = useWords();
  return (
    <fieldset className="fields" aria-label={label}>
      {fields.map((field, at) => {
        const title = words.field(at + 1);
        const change = (part: Partial<Field>) => onChange(fields.with(at, { ...field, ...part }));
        const isTaken = field.name && fields.findIndex((each) => each.name === field.name) < at;
        return (
          <fieldset key={title} className="named-field" aria-label={title}>
            <div className="line">
              <input
                // biome-ignore lint/a11y/noAutofocus: only a field that was just added has no name
                autoFocus={!field.name}
                aria-label={words.name}
                aria-invalid={Boolean(isTaken)}
                placeholder={field.lastName || words.name}
                value={field.name}
                onChange={(event) => change({ name: event.target.value, lastName: field.name })}
              />
              <TypeSelect shape={field} types={types} label={words.type} onChange={change} />
              <input
                className="about"
                aria-label={words.description}
                placeholder={words.description}
                value={field.description ?? ""}
                onChange={(event) => change({ description: event.target.value })}
              />
              <label className="row">
                <input
                  type="checkbox"
                  checked={field.required}
                  onChange={(event) => change({ required: event.target.checked })}
                />
                {words.required}
              </label>
              <IconButton
                label={words.remove(field.name || title)}
                icon={X}
                onClick={() => onChange(fields.toSpliced(at, 1))}
              />
            </div>
            {isTaken && <p className="note bad">{words.taken}</p>}
            <Details shape={field} types={types} label={field.name} onChange={change} />
          </fieldset>
        );
      })}
      <Button
        className="add"
        icon={Plus}
        onClick={() => onChange([...fields, { name: "", type: "str", required: true }])}
      >
        {words.addField}
      </Button>
    </fieldset>
  );
}

type ShapeProps = Common & { shape: Shape; onChange: (part: Partial<Shape>) => void };

function TypeSelect({ shape, types, label, onChange }: ShapeProps) {
  const words = useWords();
  return (
    <Select
      label={label}
      value={shape.type}
      options={types.map((type) => [type, words.types[type]])}
      onChange={(type) => onChange({ type: type as Shape["type"] })}
    />
  );
}

function Details({ shape, types, label, onChange }: ShapeProps) {
  const words = useWords();
  const { values = [], fields = [], items = { type: "str" } } = shape;
  const [text, hold] = useTyped(values, () => values.join(", "));
  if (shape.type === "obj") {
    return <Fields {...{ fields, types, label }} onChange={(next) => onChange({ fields: next })} />;
  }
  if (shape.type === "arr") {
    const change = (part: Partial<Shape>) => onChange({ items: { ...items, ...part } });
    return (
      <>
        <div className="row list-of">
          <span className="muted">{words.listOf}</span>
          <TypeSelect shape={items} types={types} label={words.listOf} onChange={change} />
        </div>
        <Details shape={items} types={types} label={label} onChange={change} />
      </>
    );
  }
  if (shape.type !== "enum") return null;
  const type = (typed: string) => {
    const parts = typed.split(",").flatMap((part) => part.trim() || []);
    const next = parts.map((part) => values.find((each) => String(each) === part) ?? part);
    hold(typed, next);
    onChange({ values: next });
  };
  return (
    <input
      aria-label={words.values}
      placeholder={words.values}
      value={text}
      onChange={(event) => type(event.target.value)}
    />
  );
}
