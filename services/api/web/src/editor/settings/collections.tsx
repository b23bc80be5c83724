/** The controls of values that hold others. */

import { ArrowUp, Plus, X } from "lucide-react";
import type { ReactNode } from "react";
import { isRecord } from "../../api/json";
import { Button, IconButton } from "../../ui/controls";
import { type Path, writtenAt } from "../draft";
import { own } from "../links";
import { useTitles } from "../titles";
import { choose, renameKey } from "./changes";
import { Fold } from "./Frame";
import { type ControlProps, FormContext, isUnder, useForm, useNotes } from "./form";
import { ChoicesInput, NameInput, type Option, Select } from "./inputs";
import { useLabels } from "./labels";
import { discardIn, dropWaiting, moveWaiting, useWaitsIn } from "./NotApplied";
import { Setting } from "./Setting";
import { arranged, blank, kindOf, resolve, type Schema, valuesOf, variantOf } from "./schema";
import { typeOf } from "./values";
import { useWords } from "./words";

type ObjectProps = { schema: Schema; path: Path; value: Record<string, unknown> };

/** What is inside a setting that takes placeholders takes them too. */
function within(outer: Schema, inner: Schema = {}): Schema {
  return outer["x-placeholders"] ? { ...inner, "x-placeholders": true } : inner;
}

export function Properties({ schema, path, value, keys }: ObjectProps & { keys: string[] }) {
  const labels = useLabels();
  return keys.map((key) => {
    const inner = own(schema.properties ?? {}, key);
    return (
      <Setting
        key={key}
        schema={{ ...within(schema, inner), ...(schema["x-ports"] === key && { "x-ports": true }) }}
        path={[...path, key]}
        value={own(value, key)}
        label={inner ? labels.setting(key) : key}
        hint={labels.hint(key, inner)}
        required={schema.required?.includes(key)}
        around={value}
        siblings={schema.properties}
        isUnknown={!inner}
      />
    );
  });
}

type SettingsProps = ObjectProps & {
  /** Drawn elsewhere. */
  without?: string[];
  /** In sight, in place of the usual choice. */
  main?: string[];
  children?: ReactNode;
};

/** An object's important settings, any that it should not have, and the rest folded. */
export function Settings({ without = [], main: chosen, children, ...object }: SettingsProps) {
  const { schema, path, value } = object;
  const words = useWords();
  const notes = useNotes(useForm().id);
  const waitsIn = useWaitsIn();
  const usual = arranged(schema, without);
  const main = chosen ?? usual.main;
  const folded = [...usual.main, ...usual.folded].filter((key) => !main.includes(key));
  const unknown = Object.keys(value).filter(
    (key) => ![...main, ...folded, ...without].includes(key),
  );
  return (
    <>
      <Properties {...object} keys={[...main, ...unknown]} />
      {children}
      {folded.length > 0 && (
        <Fold
          title={words.more}
          count={folded.filter((key) => own(value, key) != null).length}
          hasError={folded
            .map((key) => [...path, key])
            .some((at) => waitsIn(at) || notes.some((note) => isUnder(note, at)))}
        >
          <Properties {...object} keys={folded} />
        </Fold>
      )}
    </>
  );
}

function Add({ label, text, onClick }: { label: string; text?: string; onClick: () => void }) {
  const words = useWords();
  return (
    <Button
      className="add"
      icon={Plus}
      aria-label={`${text ?? words.add}: ${label}`}
      onClick={onClick}
    >
      {text ?? words.add}
    </Button>
  );
}

export function ObjectInput({ schema, path, value, label, required, isItem }: ControlProps) {
  const words = useWords();
  const { set } = useForm();
  if (value == null && !required && !isItem) {
    return <Add label={label} text={words.setUp} onClick={() => set(path, {})} />;
  }
  return (
    <fieldset className="stack nested" aria-label={label}>
      <Settings schema={schema} path={path} value={isRecord(value) ? value : {}} />
    </fieldset>
  );
}

export function ListInput({ schema, path, value, label, required }: ControlProps) {
  const words = useWords();
  const { id, set } = useForm();
  const waitsIn = useWaitsIn();
  const list: unknown[] = [value ?? schema.default].find(Array.isArray) ?? [];
  const items = { ...within(schema, schema.items), "x-ports": schema["x-ports"] };
  if (value == null && list.length) {
    // A default has no place in the file that one of its items could be written to.
    return (
      <Add label={label} text={words.change(list.join(", "))} onClick={() => set(path, list)} />
    );
  }
  const drop = (at: number) => {
    const isUnneeded = list.length === 1 && !required && !String(schema.default ?? "");
    dropWaiting(id, path, at, list.length);
    set(isUnneeded ? path : [...path, at], undefined);
  };
  const raise = (at: number) => {
    // As written, since two long numbers may look alike once rounded.
    const all = writtenAt(id, path) as unknown[];
    set(path, all.with(at, all[at - 1]).with(at - 1, all[at]));
  };
  return (
    <>
      {list.map((item, at) => {
        const name = `${label} ${at + 1}`;
        return (
          // A shorter list is drawn afresh, so that no item takes over another's half-typed text.
          <div key={`${name}/${list.length}`} className="item">
            <Setting bare isItem schema={items} path={[...path, at]} value={item} label={name} />
            <div>
              <IconButton label={words.remove(name)} icon={X} onClick={() => drop(at)} />
              {at > 0 && items.properties && (
                <IconButton
                  label={words.raise(name)}
                  icon={ArrowUp}
                  disabled={waitsIn(path)}
                  onClick={() => raise(at)}
                />
              )}
            </div>
          </div>
        );
      })}
      <Add label={label} onClick={() => set(path, [...list, blank(items)])} />
    </>
  );
}

export function MapInput({ schema, path, value, label, required }: ControlProps) {
  const words = useWords();
  const { id, catalog, definitions, set } = useForm();
  const map = isRecord(value) ? value : {};
  const keys = Object.keys(map);
  const values = resolve(within(schema, valuesOf(schema)), definitions);
  const add = () => {
    let number = keys.length + 1;
    while (keys.includes(`name${number}`)) number++;
    set([...path, `name${number}`], blank(values));
  };
  const drop = (key: string) => {
    discardIn(id, [...path, key]);
    set(keys.length > 1 || required ? [...path, key] : path, undefined);
  };
  const rename = (from: string, to: string) => {
    moveWaiting(id, [...path, from], [...path, to]);
    renameKey(catalog, id, path, from, to);
  };
  return (
    <>
      {keys.map((key, at) => {
        const name = `${label} ${at + 1}`;
        const isTall = kindOf(values) === "any" || typeOf(map[key] ?? "") === "json";
        return (
          <div key={`${name}/${keys.length}`} className={`item ${isTall ? "tall" : "pair"}`}>
            <NameInput
              label={`${name}: ${words.name}`}
              path={[...path, key]}
              value={key}
              taken={keys}
              onCommit={(to) => rename(key, to)}
            />
            <Setting
              bare
              isItem
              schema={values}
              path={[...path, key]}
              value={map[key]}
              label={`${name}: ${words.value}`}
            />
            <IconButton label={words.remove(key)} icon={X} onClick={() => drop(key)} />
          </div>
        );
      })}
      <Add label={label} onClick={add} />
    </>
  );
}

/** A menu of a union's plain values and of its other variants, whose form then follows. */
export function UnionInput(props: ControlProps) {
  const { schema, path, value, label, aria } = props;
  const words = useWords();
  const labels = useLabels();
  const { id, catalog, set } = useForm();
  const offers = (schema.anyOf ?? []).flatMap((variant) => {
    const plain = kindOf(variant) === "switch" ? [true, false] : variant.enum;
    const key = variant.required?.[0];
    const text = `${key ? labels.setting(key) : words.custom}…`;
    return (
      plain?.map((each) => ({ text: labels.choice(each), value: each, variant })) ?? [
        { text, value: blank(variant), variant },
      ]
    );
  });
  const current = value == null ? undefined : variantOf(schema, value);
  const isPlain = current && ["choice", "switch"].includes(kindOf(current));
  const at = offers.findIndex((each) =>
    isPlain ? each.value === value : each.variant === current,
  );
  const options = offers.map(({ text }, each): Option => [String(each), text]);
  const inner = current &&
    !isPlain && { ...props, aria: undefined, schema: within(schema, current) };
  const Inner = inner && INNER[kindOf(inner.schema)];
  const onChange = (to: string) => {
    const choice = { from: String(at), to, blank: offers[Number(to)]?.value };
    // A resource that its first setting will make has no id yet.
    if (id) choose(catalog, id, path, choice);
    else set(path, choice.blank);
  };
  return (
    <>
      <Select
        {...{ label, aria, onChange }}
        value={String(at)}
        options={[["-1", words.byDefault], ...options]}
      />
      {inner && (Inner ? <Inner {...inner} required /> : <Setting {...inner} bare isItem />)}
    </>
  );
}

const INNER: Record<string, (props: ControlProps) => ReactNode> = {
  object: ObjectInput,
  list: ListInput,
  map: MapInput,
  choices: (props) => <ChoicesInput {...props} />,
};

/** A tool's action: any installed action block, with that block's own form. */
export function ActionInput({ path, value, label, aria }: ControlProps) {
  const words = useWords();
  const titles = useTitles();
  const form = useForm();
  const given = isRecord(value) ? value : {};
  const type = String(given.type ?? "").toLowerCase();
  const schema = own(form.catalog, type)?.schema as Schema | undefined;
  const options = Object.values(form.catalog)
    .filter((block) => block.kind === "action" || block.type === type)
    .map((block): Option => [block.type, titles.title(block.type)]);
  if (!schema) options.unshift([type, type || words.choose]);
  // The tool's own settings say these.
  const without = ["type", ...["effect", "idempotent"].filter((key) => !(key in given))];
  return (
    <>
      <Select
        {...{ label, aria, options }}
        value={type}
        onChange={(to) =>
          choose(form.catalog, form.id, path, { from: type, to, blank: { type: to } })
        }
      />
      {schema && (
        <FormContext value={{ ...form, definitions: schema.$defs ?? {} }}>
          <fieldset key={type} className="stack nested" aria-label={titles.title(type)}>
            <Settings {...{ schema, path, without }} value={given} />
          </fieldset>
        </FormContext>
      )}
    </>
  );
}
