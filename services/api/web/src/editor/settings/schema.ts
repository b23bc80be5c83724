/** Reads a JSON Schema for a form: which control a value needs, and in what order. */

import { ExactNumber, isRecord } from "../../api/json";

export type Schema = {
  type?: string | string[];
  enum?: unknown[];
  const?: unknown;
  default?: unknown;
  examples?: unknown[];
  title?: string;
  description?: string;
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | boolean;
  patternProperties?: Record<string, Schema>;
  items?: Schema;
  anyOf?: Schema[];
  oneOf?: Schema[];
  $ref?: string;
  $defs?: Definitions;
  "x-chosen-in"?: string;
  "x-editor"?: string;
  "x-label"?: string;
  "x-labels"?: Record<string, string>;
  "x-picker"?: string;
  "x-placeholders"?: boolean;
  /** The placeholders to offer, where those of a step do not apply. */
  "x-suggests"?: string[];
  "x-ports"?: string | true;
  "x-providers"?: string[];
  "x-required-by"?: string[];
  "x-used-by"?: string[];
  /** Set by this app on an API's arguments, whose names mean nothing to Sabar. */
  "x-foreign"?: boolean;
};

export type Definitions = Record<string, Schema>;

export type ControlKind =
  "text" | "number" | "switch" | "choice" | "choices" | "object" | "list" | "map" | "union" | "any";

/** Follows a schema's reference and drops `null`, in its items and variants too. */
export function resolveSchema(given: Schema, definitions: Definitions, depth = 0): Schema {
  // A list may be defined as a list of itself.
  if (depth > 6) return {};
  const inner = (schema: Schema) => resolveSchema(schema, definitions, depth + 1);
  const { $ref, anyOf, oneOf, ...rest } = given;
  if ($ref) return inner({ ...definitions[$ref.split("/").at(-1) as string], ...rest });
  const variants = (anyOf ?? oneOf)?.filter((each) => each.type !== "null").map(inner);
  if (variants?.length === 1) return { ...variants[0], ...rest };
  if (variants) return { ...rest, anyOf: variants };
  if ("const" in rest) return { ...rest, enum: [rest.const] };
  return rest.items ? { ...rest, items: inner(rest.items) } : rest;
}

export function controlKindOf(schema: Schema): ControlKind {
  const kinds = schema.anyOf?.map(controlKindOf);
  if (kinds)
    return kinds.every((kind) => kind === "text" || kind === "number") ? "number" : "union";
  if (schema.enum) return "choice";
  const types = [schema.type].flat();
  if (types.includes("number") || types.includes("integer")) return "number";
  if (types.includes("string")) return "text";
  if (types.includes("boolean")) return "switch";
  if (types.includes("object")) return schema.properties ? "object" : "map";
  if (!types.includes("array") || !Object.keys(schema.items ?? {}).length) return "any";
  return schema.items?.enum ? "choices" : "list";
}

/** Whether the schema's control can show all of this value. */
export function fits(schema: Schema, value: unknown): boolean {
  if (value == null) return true;
  switch (controlKindOf(schema)) {
    case "text":
    case "number":
      return typeof value === "string" || typeof value === "number" || value instanceof ExactNumber;
    case "switch":
      return typeof value === "boolean";
    case "choice":
      return Boolean(schema.enum?.includes(value));
    case "choices":
      return Array.isArray(value) && value.every((item) => schema.items?.enum?.includes(item));
    case "list":
      return Array.isArray(value);
    case "object":
    case "map":
      return isRecord(value);
    case "union":
      return Boolean(variantOf(schema, value));
    case "any":
      return true;
  }
}

/** The variant that shows a value or, without one, the variant that can say the most. */
export function variantOf({ anyOf = [] }: Schema, value: unknown): Schema | undefined {
  if (value != null) {
    const fitting = anyOf.filter((each) => fits(each, value));
    const has = (key: string) => isRecord(value) && key in value;
    return fitting.find((each) => each.required?.every(has)) ?? fitting[0];
  }
  const of = (kind: ControlKind) => anyOf.find((each) => controlKindOf(each) === kind);
  return anyOf.find((each) => each.items?.properties) ?? of("map") ?? of("list") ?? anyOf.at(-1);
}

/** The variant with a text for each language, if the schema is that or one text. */
export function translationsIn({ anyOf = [] }: Schema): Schema | undefined {
  return anyOf.find(({ properties }) => properties?.en && properties.fr);
}

export function valuesOf(map: Schema): Schema {
  const values = Object.values(map.patternProperties ?? {})[0] ?? map.additionalProperties;
  return typeof values === "object" ? values : {};
}

export function blankValue(schema: Schema): unknown {
  const kind = controlKindOf(schema);
  if (kind === "union") return blankValue(variantOf(schema, undefined) ?? {});
  if (kind === "object" || kind === "map") return {};
  if (kind === "list" || kind === "choices") return [];
  return kind === "switch" ? false : (schema.enum?.[0] ?? "");
}

/** The key of the setting that decides which of the others apply: `operation`, as a rule. */
export function chooserAmong(settings: Record<string, Schema> = {}): string | undefined {
  return Object.values(settings).find((each) => each["x-chosen-in"])?.["x-chosen-in"];
}

export function isUsedBy(setting: Schema | undefined, operation: unknown): boolean {
  return setting?.["x-used-by"]?.includes(String(operation)) ?? true;
}

/** The settings that an object's chosen operation requires, and the unwritten ones that it ignores. */
export function settingsOfOperation(schema: Schema, value: Record<string, unknown>) {
  const all = Object.entries(schema.properties ?? {});
  const chooser = chooserAmong(schema.properties) ?? "";
  const operation = String(value[chooser] ?? schema.properties?.[chooser]?.default);
  // A placeholder may stand for any operation.
  const isKnown = !operation.includes("{");
  const ignored = all.filter(
    ([key, each]) => isKnown && !isUsedBy(each, operation) && !(key in value),
  );
  const needed = all.filter(([, each]) => each["x-required-by"]?.includes(operation));
  return {
    required: [...(schema.required ?? []), ...needed.map(([key]) => key)],
    ignored: ignored.map(([key]) => key),
  };
}

const FIRST_KEYS = ["description", "connection", "operation", "workflow", "code", "prompt"];
const LAST_KEYS = ["effect", "approval"];
const ADVANCED_KEYS = new Set(
  `idempotent workspace rate_limit temperature top_p max_tokens context_window fallbacks form
  allow_status allow_exit max_output_bytes dedupe_key width height embeddings guard unmask rights
  prompt_cache max_calls max_result_chars phone_regions patterns allow trigger nested escape files_as read_as
  cc bcc reply_to sender in_reply_to references require_all create_labels page header_row if_several
  remove_guests offset truncate next_header send_in at_limit time_zone include_automatic replies_per_day`.split(
    /\s+/,
  ),
);
const ADVANCED_TOOL_KEYS = ["approvers", "expires", "notify"];
const MAX_VISIBLE = 6;
/** With an operation chosen, what is left of a block's settings is mostly wanted. */
const MAX_VISIBLE_OF_OPERATION = 9;

/**
 * Splits an object's settings into the visible ones, which include all that are required, and the
 * folded.
 */
export function groupSettings(schema: Schema, without: string[] = []) {
  const keys = Object.keys(schema.properties ?? {}).filter((key) => !without.includes(key));
  if (schema["x-foreign"]) return groupArguments(schema, keys);
  const isTool = keys.includes("approval");
  const isNeeded = (key: string) =>
    schema.required?.includes(key) || (isTool && LAST_KEYS.includes(key));
  const isSeldom = (key: string) =>
    ADVANCED_KEYS.has(key) || (isTool ? ADVANCED_TOOL_KEYS.includes(key) : key === "effect");
  const rank = (key: string) => {
    // Such as an event's `description`, which is not what a model reads about a tool.
    if (schema.properties?.[key]?.["x-used-by"]) return 0;
    // A page's description follows its title.
    if (key === "description" && keys.includes("title")) return 0;
    if (FIRST_KEYS.includes(key)) return FIRST_KEYS.indexOf(key) - FIRST_KEYS.length;
    return LAST_KEYS.includes(key) || ADVANCED_TOOL_KEYS.includes(key) ? 1 : 0;
  };
  keys.sort((one, other) => rank(one) - rank(other));
  const most = chooserAmong(schema.properties) ? MAX_VISIBLE_OF_OPERATION : MAX_VISIBLE;
  const room = Math.max(0, most - keys.filter(isNeeded).length);
  const optional = keys.filter((key) => !isNeeded(key) && !isSeldom(key)).slice(0, room);
  const main = keys.filter((key) => isNeeded(key) || optional.includes(key));
  return { main, folded: keys.filter((key) => !main.includes(key)) };
}

/** An API's required arguments come first. */
function groupArguments({ required = [] }: Schema, keys: string[]) {
  const needed = keys.filter((key) => required.includes(key));
  const others = keys.filter((key) => !needed.includes(key));
  const room = Math.max(0, MAX_VISIBLE - needed.length);
  return { main: [...needed, ...others.slice(0, room)], folded: others.slice(room) };
}

/** Parses what is typed in a field for a number, which may also be a duration or a placeholder. */
export function numberOrText(text: string): number | ExactNumber | string {
  const whole = /^\s*-?\d+\s*$/.test(text) && BigInt(text);
  if (whole && !Number.isSafeInteger(Number(whole))) return new ExactNumber(String(whole));
  const isNumber = /^\s*-?(\d{1,16}$|\d{1,15}([.,]\d*)?|[.,]\d+)\s*$/.test(text);
  // "1,000" is a thousand to some and one to others: the server will ask again.
  return isNumber && !/,\d{3}\s*$/.test(text) ? Number(text.replace(",", ".")) : text;
}
