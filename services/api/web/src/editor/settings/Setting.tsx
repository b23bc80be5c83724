import { Braces, Variable, X } from "lucide-react";
import { type ComponentType, type ReactNode, useState } from "react";
import { isRecord } from "../../api/json";
import { IconButton } from "../../ui/controls";
import { Switch } from "../../ui/inputs";
import { useDraft } from "../draft";
import { getOwn, portsOf } from "../links";
import { OperationArguments } from "./ApiOperation";
import { switchChoice } from "./changes";
import { ActionInput, ListInput, MapInput, ObjectInput, UnionInput } from "./collections";
import { FieldsInput, notationOf } from "./FieldsInput";
import { type ControlProps, isUnder, useFieldMessages, useForm } from "./formContext";
import { useFormWords } from "./help";
import { ChoiceInput, ChoicesInput, NameInput, TextInput, YamlInput } from "./inputs";
import { useMessages } from "./messages";
import { OperationChoice } from "./OperationChoice";
import { ModelPicker, pickerOf } from "./pickers";
import { HelpText, SettingFrame } from "./SettingFrame";
import {
  type ControlKind,
  chooserAmong,
  controlKindOf,
  fits,
  resolveSchema,
  type Schema,
  translationsIn,
  variantOf,
} from "./schema";
import { discardUnappliedIn, useHasUnappliedIn, useUnappliedField } from "./UnappliedNotice";
import { ValueInput } from "./ValueInput";
import { WordingInput } from "./WordingInput";

type Control = ComponentType<ControlProps>;

function SwitchInput({ schema, path, value, label, aria }: ControlProps) {
  const { set } = useForm();
  const on = Boolean(value ?? schema.default);
  return <Switch {...{ label, aria, on }} onChange={(next) => set(path, next)} />;
}

function PortInput({ path, value, label, aria }: ControlProps) {
  const { id, catalog, set } = useForm();
  const node = useDraft((each) => getOwn(each.nodes, id));
  const taken = node ? portsOf(node, getOwn(catalog, node.type)) : [];
  return (
    <NameInput
      {...{ path, label, aria, taken }}
      value={`${value ?? ""}`}
      onCommit={(to) => set(path, to)}
    />
  );
}

/** The controls that have no place to type a placeholder in. */
const UNTYPED: ControlKind[] = ["switch", "choice", "choices", "object", "list", "map"];

/** Picks a setting's control. Undefined when only YAML can show the value. */
function controlOf(props: ControlProps): Control | undefined {
  const { schema, value } = props;
  const notation = notationOf(props);
  if (notation) return notation.read(value) ? FieldsInput : undefined;
  if (!fits(schema, value)) {
    return typeof value === "string" && schema["x-placeholders"] ? TextInput : undefined;
  }
  if (translationsIn(schema)) return WordingInput;
  if (schema["x-editor"] === "action") return ActionInput;
  if (schema.enum && props.path.at(-1) === chooserAmong(props.siblings)) return OperationChoice;
  if (schema["x-ports"] && controlKindOf(schema) === "text") return PortInput;
  const controls: Record<ControlKind, Control> = {
    text: TextInput,
    number: TextInput,
    any: ValueInput,
    switch: SwitchInput,
    choice: ChoiceInput,
    choices: ChoicesInput,
    object: ObjectInput,
    list: ListInput,
    map: MapInput,
    union: UnionInput,
  };
  return pickerOf(props) ?? controls[controlKindOf(schema)];
}

/** Of the settings that take a text or a list, those for which one line is enough. */
const USUALLY_TEXT = [
  "to",
  "cc",
  "bcc",
  "reply_to",
  "guests",
  "remove_guests",
  "repeat",
  "references",
  "in_reply_to",
];

/** Narrows a union of equivalent notations, such as a list or a map, to the one that is written. */
function narrowUnion(schema: Schema, given: unknown, key: unknown): Schema {
  if (translationsIn(schema)) return schema;
  const { anyOf, ...rest } = schema;
  const startsAsText = USUALLY_TEXT.includes(String(key)) && fits(schema, "");
  const value = given ?? (startsAsText ? "" : undefined);
  const asks = anyOf?.some((each) => ["choice", "switch"].includes(controlKindOf(each)));
  const variant = controlKindOf(schema) === "union" && !asks && variantOf(schema, value);
  return variant ? { ...variant, ...rest } : schema;
}

/** The keys whose own controls show their errors. */
function keysDrawn(Control: Control | undefined, { schema, value }: ControlProps): string[] {
  if (Control === ListInput || Control === MapInput) return Object.keys(value ?? {});
  if (Control === OperationArguments) return Object.keys(value ?? {});
  const isUnion = Control === UnionInput || Control === WordingInput;
  const drawn = isUnion && isRecord(value) ? variantOf(schema, value) : schema;
  const isObject = Control === ObjectInput || isUnion;
  return isObject && isRecord(value) ? Object.keys({ ...drawn?.properties, ...value }) : [];
}

type Props = ControlProps & {
  hint?: ReactNode;
  /** With no label or hint in sight. */
  bare?: boolean;
  /** The block has no such setting. */
  isUnknown?: boolean;
};

/** One setting, of any depth, with the control that its schema and its value call for. */
export function Setting({ hint, bare, isUnknown, ...given }: Props) {
  const messages = useMessages();
  const { id, catalog, definitions, set } = useForm();
  const [asYaml, setAsYaml] = useState(false);
  const [asText, setAsText] = useState(false);
  const { path, value, label, required } = given;
  const schema = narrowUnion(resolveSchema(given.schema, definitions), value, path.at(-1));
  const props = { ...given, schema };
  const words = useFormWords(props, definitions);
  const Fitting = asText && typeof (value ?? "") === "string" ? TextInput : controlOf(props);
  const waiting = useUnappliedField(path);
  const waitsIn = useHasUnappliedIn();
  const Control = asYaml || waiting?.control === "yaml" ? undefined : Fitting;
  const drawn = keysDrawn(Control, props);
  const depth = path.join(".").length + 1;
  const isAction = Control === ActionInput && isRecord(value);
  const notes = useFieldMessages(id)
    .filter((note) => isUnder(note, path) && !drawn.some((key) => isUnder(note, [...path, key])))
    .map((note) => ({
      ...note,
      message: words.worded(note.message),
      inner: note.setting.slice(depth),
    }))
    .filter(({ inner }) => !isAction || !inner || inner === "type")
    .map((note) => (note.inner ? { ...note, message: `${note.inner}: ${note.message}` } : note));
  const kind = controlKindOf(schema);
  const isSimple = ["text", "number", "switch", "choice", "choices"].includes(kind);
  const isRemovable = isUnknown || (kind === "object" && !required && value != null);
  const remove = () => {
    discardUnappliedIn(id, path);
    set(path, undefined);
  };
  const isText = Fitting === TextInput;
  const togglePlaceholder = () => {
    const [from, to] = isText ? ["placeholder", "value"] : ["value", "placeholder"];
    setAsText(!isText);
    setAsYaml(false);
    if (id) switchChoice(catalog, id, path, { from, to, blank: undefined });
  };
  const tools = (
    <>
      {schema["x-placeholders"] && (UNTYPED.includes(kind) || (kind === "union" && isText)) && (
        <IconButton
          label={messages.asPlaceholder(label)}
          icon={Variable}
          aria-pressed={isText}
          disabled={waitsIn(path)}
          onClick={togglePlaceholder}
        />
      )}
      {(!isSimple || !Control) && (
        <IconButton
          label={messages.asYaml}
          icon={Braces}
          aria-pressed={!Control}
          // The other control would hide the text that is not applied.
          disabled={!Fitting || waitsIn(path)}
          onClick={() => setAsYaml(!asYaml)}
        />
      )}
      {isRemovable && <IconButton label={messages.remove(label)} icon={X} onClick={remove} />}
    </>
  );
  const isAsked = schema["x-foreign"] && required && kind !== "object";
  const help = [isAsked && `${messages.required}.`, words.help].filter(Boolean).join(" ");
  const about = hint ?? (help && <HelpText text={help} />);
  return (
    <SettingFrame
      label={bare ? undefined : label}
      hint={!bare && Control !== ModelPicker && about}
      inline={Control === SwitchInput}
      tall={!isSimple && !isText && kind !== "any"}
      {...{ notes, tools }}
    >
      {(aria) =>
        Control ? (
          <Control {...props} aria={aria} />
        ) : (
          <YamlInput {...props} aria={aria} onTyping={() => setAsYaml(true)} />
        )
      }
    </SettingFrame>
  );
}
