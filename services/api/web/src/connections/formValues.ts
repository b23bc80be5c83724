/** Converts between a connection's stored fields and the texts of its form. */
import type { Schemas } from "../api/client";
import { isRecord, parseJson } from "../api/json";
import { numberOrText } from "../editor/settings/schema";
import type { KindField } from "./kinds";

export type Connection = Schemas["Connection"];

/** The text of each field that the person has touched. The others show what is stored. */
export type Edits = Record<string, string>;

/** What a form holds. `stored` is undefined for a new connection. */
export type FormState = { fields: KindField[]; stored: Connection | undefined; edits: Edits };

function valueIn(values: unknown, { name, key, variant }: KindField): unknown {
  const at = (holder: unknown, step: string) => (isRecord(holder) ? (holder[step] ?? null) : null);
  if (!variant) return at(values, name);
  const holder = at(values, variant.of);
  return at(holder, variant.tag) === variant.value ? at(holder, key) : null;
}

function asText(field: KindField, value: unknown): string {
  if (field.control === "switch") return String(value ?? field.schema.default ?? false);
  if (field.control === "choice") return String(value ?? field.schema.default ?? "");
  if (value === null) return "";
  if (field.tag && isRecord(value)) return String(value[field.tag]);
  if (field.control === "lines" && Array.isArray(value)) return value.join("\n");
  if (field.control !== "json") return String(value);
  return isRecord(value) && !Object.keys(value).length ? "" : JSON.stringify(value, null, 2);
}

/** The key of the edit that switches a secret between a typed one and a mounted file. */
export const mountKey = (field: KindField) => `${field.name}/mounted`;

/** Whether a secret's text is the path of a file that is mounted on the server. */
export const isMounted = (field: KindField, edits: Edits) => edits[mountKey(field)] === "true";

export function textOf(field: KindField, stored: Connection | undefined, edits: Edits): string {
  if (Object.hasOwn(edits, field.name)) return edits[field.name] as string;
  return asText(field, field.isSecret ? null : valueIn(stored, field));
}

/** The edits that fill a form with these values, such as a preset's. */
export function editsFrom(fields: KindField[], values: Record<string, unknown>): Edits {
  const given = fields.filter((field) => valueIn(values, field) !== null);
  return Object.fromEntries(given.map((each) => [each.name, asText(each, valueIn(values, each))]));
}

/** The fields that apply to the chosen way of authenticating, and to other choices. */
export function shownFields({ fields, stored, edits }: FormState): KindField[] {
  const chosen = (among: KindField[], name: string) => {
    const field = among.find((each) => each.name === name);
    return field ? textOf(field, stored, edits) : "";
  };
  const ofVariant = fields.filter(
    ({ variant }) => !variant || chosen(fields, variant.of) === variant.value,
  );
  return ofVariant.filter(({ variant, schema }) =>
    Object.entries(schema["x-when"] ?? {}).every(([key, values]) =>
      values.map(String).includes(chosen(ofVariant, variant ? `${variant.of}.${key}` : key)),
    ),
  );
}

/** The text of a shown field with this name inside `auth` or beside it, such as `grant`. */
export function choiceOf(form: FormState, key: string): string | undefined {
  const field = shownFields(form).find((each) => each.key === key);
  return field && textOf(field, form.stored, form.edits);
}

/** Each field's text before and after the edits. One that a choice has put out of sight is emptied. */
function compare(form: FormState) {
  const [were, are] = [shownFields({ ...form, edits: {} }), shownFields(form)];
  return form.fields.map((field) => {
    const before = textOf(field, form.stored, {});
    const hidden = were.includes(field) ? "" : before;
    const text = are.includes(field) ? textOf(field, form.stored, form.edits) : hidden;
    return { field, before, text };
  });
}

type Compared = ReturnType<typeof compare>[number];

/** Reads a field's text. What cannot be read goes as it is, for the server to refuse. */
function parseText({ control, schema }: KindField, text: string): unknown {
  if (text === "") return null;
  switch (control) {
    case "text":
    case "union":
    case "description":
      return text;
    case "number":
      return numberOrText(text);
    case "switch":
      return text === "true";
    case "choice":
      return schema.enum?.find((each) => String(each) === text) ?? text;
    case "lines":
      return text.split("\n").flatMap((line) => line.trim() || []);
    case "json":
      try {
        return parseJson(text);
      } catch {
        return text;
      }
  }
}

/** A description may be a file's id instead. */
export const isWebAddress = (text: string) => /^\s*https?:/i.test(text);

function isNewAddress({ field, before, text }: Compared): boolean {
  if (field.control === "description") return text !== before && [before, text].some(isWebAddress);
  if (!field.isAddress || text.trim() === before) return false;
  return field.schema["x-exact"] || text.trim().replace(/\/+$/, "") !== before;
}

/** True if saving would give the connection another address. */
export function changesAddress(form: FormState): boolean {
  return Boolean(form.stored) && compare(form).some(isNewAddress);
}

/** The fields to send: only those that were changed, so that a colleague's change stays. */
export function changedFields(form: FormState): Record<string, unknown> {
  const moves = changesAddress(form);
  const all = compare(form);
  function isChanged(compared: Compared): boolean {
    const { field, before, text } = compared;
    if (field.isSecret) return text !== "";
    if (!form.stored) return text !== "" && (field.required || text !== before);
    if (field.isAddress) return isNewAddress(compared);
    // A new address resets such a field, unless what the form shows is sent with it.
    if (moves && field.schema["x-bound-to-address"]) return true;
    return text !== before;
  }
  const changed = all.flatMap((compared): [string, unknown][] => {
    const { field, text } = compared;
    if (field.variant) return [];
    if (field.isSecret && text !== "" && isMounted(field, form.edits)) {
      return [[field.name, { file: text }]];
    }
    if (!field.tag) return isChanged(compared) ? [[field.name, parseText(field, text)]] : [];
    // The server replaces a union whole.
    const parts = all.filter(
      ({ field: { variant } }) => variant?.of === field.name && variant.value === text,
    );
    if (![compared, ...parts].some(isChanged)) return [];
    const given = parts
      .filter((part) => part.text !== "")
      .map((part) => [part.field.key, parseText(part.field, part.text)]);
    return [[field.name, text ? { [field.tag]: text, ...Object.fromEntries(given) } : null]];
  });
  return Object.fromEntries(changed);
}
