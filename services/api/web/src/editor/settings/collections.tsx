/** The controls for objects, lists, maps and unions. */

import { ArrowUp, Plus, X } from "lucide-react";
import type { ReactNode } from "react";
import { isRecord } from "../../api/json";
import { Button, IconButton } from "../../ui/controls";
import { type Option, Select } from "../../ui/inputs";
import { useBlockTitles } from "../blockTitles";
import type { BlockType } from "../catalog";
import { type Path, rawValueAt, useDraft } from "../draft";
import { getOwn } from "../links";
import { renameKey, switchChoice } from "./changes";
import { type ControlProps, FormContext, isUnder, useFieldMessages, useForm } from "./formContext";
import { ChoicesInput, NameInput } from "./inputs";
import { useLabels } from "./labels";
import { useMessages } from "./messages";
import { Setting } from "./Setting";
import { Collapsible } from "./SettingFrame";
import {
  blankValue,
  controlKindOf,
  groupSettings,
  resolveSchema,
  type Schema,
  settingsOfOperation,
  valuesOf,
  variantOf,
} from "./schema";
import {
  discardUnappliedIn,
  moveUnapplied,
  removeUnappliedItem,
  useHasUnappliedIn,
} from "./UnappliedNotice";
import { typeOf } from "./values";

type ObjectProps = { schema: Schema; path: Path; value: Record<string, unknown> };

/** The schema of a value inside a setting. It takes placeholders if the setting does. */
function childSchema(outer: Schema, inner: Schema = {}): Schema {
  return outer["x-placeholders"] ? { ...inner, "x-placeholders": true } : inner;
}

export function Properties({ schema, path, value, keys }: ObjectProps & { keys: string[] }) {
  const labels = useLabels();
  return keys.map((key) => {
    const inner = getOwn(schema.properties ?? {}, key);
    return (
      <Setting
        key={key}
        schema={{
          ...childSchema(schema, inner),
          ...(schema["x-ports"] === key && { "x-ports": true }),
        }}
        path={[...path, key]}
        value={getOwn(value, key)}
        label={inner ? labels.setting(key, inner) : key}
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
export function Settings({ without = [], main: chosen, children, ...given }: SettingsProps) {
  const { required, ignored } = settingsOfOperation(given.schema, given.value);
  const object = { ...given, schema: { ...given.schema, required } };
  const { schema, path, value } = object;
  const messages = useMessages();
  const notes = useFieldMessages(useForm().id);
  const waitsIn = useHasUnappliedIn();
  const usual = groupSettings(schema, [...without, ...ignored]);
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
        <Collapsible
          title={messages.more}
          count={folded.filter((key) => getOwn(value, key) != null).length}
          hasError={folded
            .map((key) => [...path, key])
            .some((at) => waitsIn(at) || notes.some((note) => isUnder(note, at)))}
        >
          <Properties {...object} keys={folded} />
        </Collapsible>
      )}
    </>
  );
}

function AddButton({
  label,
  text,
  onClick,
}: {
  label: string;
  text?: string;
  onClick: () => void;
}) {
  const messages = useMessages();
  return (
    <Button
      className="add"
      icon={Plus}
      aria-label={`${text ?? messages.add}: ${label}`}
      onClick={onClick}
    >
      {text ?? messages.add}
    </Button>
  );
}

export function ObjectInput({ schema, path, value, label, required, isItem }: ControlProps) {
  const messages = useMessages();
  const { set } = useForm();
  if (value == null && !required && !isItem) {
    return <AddButton label={label} text={messages.setUp} onClick={() => set(path, {})} />;
  }
  return (
    <fieldset className="stack nested" aria-label={label}>
      <Settings schema={schema} path={path} value={isRecord(value) ? value : {}} />
    </fieldset>
  );
}

export function ListInput({ schema, path, value, label, required }: ControlProps) {
  const messages = useMessages();
  const { id, set } = useForm();
  const waitsIn = useHasUnappliedIn();
  const list: unknown[] = [value ?? schema.default].find(Array.isArray) ?? [];
  const items = { ...childSchema(schema, schema.items), "x-ports": schema["x-ports"] };
  if (value == null && list.length) {
    // A default has no place in the file that one of its items could be written to.
    return (
      <AddButton
        label={label}
        text={messages.change(list.join(", "))}
        onClick={() => set(path, list)}
      />
    );
  }
  const drop = (at: number) => {
    const isUnneeded = list.length === 1 && !required && !String(schema.default ?? "");
    removeUnappliedItem(id, path, at, list.length);
    set(isUnneeded ? path : [...path, at], undefined);
  };
  const raise = (at: number) => {
    // As written, since two long numbers may look alike once rounded.
    const all = rawValueAt(id, path) as unknown[];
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
              <IconButton label={messages.remove(name)} icon={X} onClick={() => drop(at)} />
              {at > 0 && items.properties && (
                <IconButton
                  label={messages.raise(name)}
                  icon={ArrowUp}
                  disabled={waitsIn(path)}
                  onClick={() => raise(at)}
                />
              )}
            </div>
          </div>
        );
      })}
      <AddButton label={label} onClick={() => set(path, [...list, blankValue(items)])} />
    </>
  );
}

export function MapInput({ schema, path, value, label, required }: ControlProps) {
  const messages = useMessages();
  const { id, catalog, definitions, set } = useForm();
  const map = isRecord(value) ? value : {};
  const keys = Object.keys(map);
  const values = resolveSchema(childSchema(schema, valuesOf(schema)), definitions);
  const add = () => {
    let number = keys.length + 1;
    while (keys.includes(`name${number}`)) number++;
    set([...path, `name${number}`], blankValue(values));
  };
  const drop = (key: string) => {
    discardUnappliedIn(id, [...path, key]);
    set(keys.length > 1 || required ? [...path, key] : path, undefined);
  };
  const rename = (from: string, to: string) => {
    moveUnapplied(id, [...path, from], [...path, to]);
    renameKey(catalog, id, path, from, to);
  };
  return (
    <>
      {keys.map((key, at) => {
        const name = `${label} ${at + 1}`;
        const isTall = controlKindOf(values) === "any" || typeOf(map[key] ?? "") === "json";
        return (
          <div key={`${name}/${keys.length}`} className={`item ${isTall ? "tall" : "pair"}`}>
            <NameInput
              label={`${name}: ${messages.name}`}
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
              label={`${name}: ${messages.value}`}
            />
            <IconButton label={messages.remove(key)} icon={X} onClick={() => drop(key)} />
          </div>
        );
      })}
      <AddButton label={label} onClick={add} />
    </>
  );
}

/** A menu of a union's plain values and of its other variants, whose form then follows. */
export function UnionInput(props: ControlProps) {
  const { schema, path, value, label, aria } = props;
  const messages = useMessages();
  const labels = useLabels();
  const { id, catalog, set } = useForm();
  const offers = (schema.anyOf ?? []).flatMap((variant) => {
    const plain = controlKindOf(variant) === "switch" ? [true, false] : variant.enum;
    const key = variant.required?.[0];
    const text = `${key ? labels.setting(key) : messages.custom}…`;
    return (
      plain?.map((each) => ({ text: labels.choice(each, variant), value: each, variant })) ?? [
        { text, value: blankValue(variant), variant },
      ]
    );
  });
  const current = value == null ? undefined : variantOf(schema, value);
  const isPlain = current && ["choice", "switch"].includes(controlKindOf(current));
  const at = offers.findIndex((each) =>
    isPlain ? each.value === value : each.variant === current,
  );
  const options = offers.map(({ text }, each): Option => [String(each), text]);
  const inner = current &&
    !isPlain && { ...props, aria: undefined, schema: childSchema(schema, current) };
  const Inner = inner && INNER[controlKindOf(inner.schema)];
  const onChange = (to: string) => {
    const choice = { from: String(at), to, blank: offers[Number(to)]?.value };
    // A resource that its first setting will make has no id yet.
    if (id) switchChoice(catalog, id, path, choice);
    else set(path, choice.blank);
  };
  return (
    <>
      <Select
        {...{ label, aria, onChange }}
        value={String(at)}
        options={[["-1", messages.byDefault], ...options]}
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

/** The built-in actions that a poll cannot repeat, since they write or do not call out. */
const NOT_POLLED = `ai_transform call_workflow code extract_text message_agent send_email
  send_message transcribe`.split(/\s+/);

function withoutPlaceholders(schema: Schema): Schema {
  const settings = Object.entries(schema.properties ?? {});
  const fixed = settings.map(([key, each]) => [key, { ...each, "x-placeholders": false }]);
  return { ...schema, properties: Object.fromEntries(fixed) };
}

/** A tool's or a poll's action: any installed action block, with that block's own form. */
export function ActionInput({ path, value, label, aria }: ControlProps) {
  const messages = useMessages();
  const titles = useBlockTitles();
  const form = useForm();
  const given = isRecord(value) ? value : {};
  const type = String(given.type ?? "").toLowerCase();
  const isPolled = useDraft((each) => getOwn(each.nodes, form.id)?.type === "poll");
  const own = getOwn(form.catalog, type)?.schema as Schema | undefined;
  // A poll belongs to no run, so it has nothing to fill placeholders with.
  const schema = own && isPolled ? withoutPlaceholders(own) : own;
  const fits = (block: BlockType) =>
    block.kind === "action" && !(isPolled && NOT_POLLED.includes(block.type));
  const options = Object.values(form.catalog)
    .filter((block) => fits(block) || block.type === type)
    .map((block): Option => [block.type, titles.title(block.type)]);
  if (!schema) options.unshift([type, type || messages.choose]);
  // The tool's own settings say these. But an API's search by POST must itself be called a read.
  const inherited = isPolled || type === "api_call" ? ["idempotent"] : ["effect", "idempotent"];
  const without = ["type", ...inherited.filter((key) => !(key in given))];
  return (
    <>
      <Select
        {...{ label, aria, options }}
        value={type}
        onChange={(to) =>
          switchChoice(form.catalog, form.id, path, { from: type, to, blank: { type: to } })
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
