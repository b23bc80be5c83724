/** What a form needs to know of a JSON Schema. */

import { ExactNumber, isRecord } from "../../api/json";

export type Schema = {
  type?: string | string[];
  enum?: unknown[];
  const?: unknown;
  default?: unknown;
  examples?: unknown[];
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
  "x-editor"?: string;
  "x-placeholders"?: boolean;
  "x-ports"?: string | true;
  "x-providers"?: string[];
};

export type Definitions = Record<string, Schema>;

export type Kind =
  "text" | "number" | "switch" | "choice" | "choices" | "object" | "list" | "map" | "union" | "any";

/** With its reference followed, without `null`, and with its items and variants made so too. */
export function resolve(given: Schema, definitions: Definitions, depth = 0): Schema {
  // A list may be defined as a list of itself.
  if (depth > 6) return {};
  const inner = (schema: Schema) => resolve(schema, definitions, depth + 1);
  const { $ref, anyOf, oneOf, ...rest } = given;
  if ($ref) return inner({ ...definitions[$ref.split("/").at(-1) as string], ...rest });
  const variants = (anyOf ?? oneOf)?.filter((each) => each.type !== "null").map(inner);
  if (variants?.length === 1) return { ...variants[0], ...rest };
  if (variants) return { ...rest, anyOf: variants };
  if ("const" in rest) return { ...rest, enum: [rest.const] };
  return rest.items ? { ...rest, items: inner(rest.items) } : rest;
}

export function kindOf(schema: Schema): Kind {
  const kinds = schema.anyOf?.map(kindOf);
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
  switch (kindOf(schema)) {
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
  const of = (kind: Kind) => anyOf.find((each) => kindOf(each) === kind);
  return anyOf.find((each) => each.items?.properties) ?? of("map") ?? of("list") ?? anyOf.at(-1);
}

export function valuesOf(map: Schema): Schema {
  const values = Object.values(map.patternProperties ?? {})[0] ?? map.additionalProperties;
  return typeof values === "object" ? values : {};
}

export function blank(schema: Schema): unknown {
  const kind = kindOf(schema);
  if (kind === "union") return blank(variantOf(schema, undefined) ?? {});
  if (kind === "object" || kind === "map") return {};
  if (kind === "list" || kind === "choices") return [];
  return kind === "switch" ? false : (schema.enum?.[0] ?? "");
}

const FIRST = ["description", "connection", "workflow", "code", "prompt"];
const LAST = ["effect", "approval"];
const SELDOM = new Set(
  `idempotent workspace rate_limit temperature top_p max_tokens context_window fallbacks form
  allow_status allow_exit max_output_bytes dedupe_key width height embeddings guard unmask rights
  max_calls max_result_chars phone_regions patterns allow trigger nested escape files_as read_as`.split(
    /\s+/,
  ),
);
const SELDOM_IN_A_TOOL = ["approvers", "expires", "notify"];
const MOST_IN_SIGHT = 6;

/** An object's settings: those in sight, which include all that are required, and the others. */
export function arranged(schema: Schema, without: string[] = []) {
  const keys = Object.keys(schema.properties ?? {}).filter((key) => !without.includes(key));
  const isTool = keys.includes("approval");
  const isNeeded = (key: string) =>
    schema.required?.includes(key) || (isTool && LAST.includes(key));
  const isSeldom = (key: string) =>
    SELDOM.has(key) || (isTool ? SELDOM_IN_A_TOOL.includes(key) : key === "effect");
  const rank = (key: string) => {
    if (FIRST.includes(key)) return FIRST.indexOf(key) - FIRST.length;
    return LAST.includes(key) || SELDOM_IN_A_TOOL.includes(key) ? 1 : 0;
  };
  keys.sort((one, other) => rank(one) - rank(other));
  const room = Math.max(0, MOST_IN_SIGHT - keys.filter(isNeeded).length);
  const optional = keys.filter((key) => !isNeeded(key) && !isSeldom(key)).slice(0, room);
  const main = keys.filter((key) => isNeeded(key) || optional.includes(key));
  return { main, folded: keys.filter((key) => !main.includes(key)) };
}

/** What is typed in a field for a number, which may also be a duration or a placeholder. */
export function numberOrText(text: string): number | ExactNumber | string {
  const whole = /^\s*-?\d+\s*$/.test(text) && BigInt(text);
  if (whole && !Number.isSafeInteger(Number(whole))) return new ExactNumber(String(whole));
  const isNumber = /^\s*-?(\d{1,16}$|\d{1,15}([.,]\d*)?|[.,]\d+)\s*$/.test(text);
  // "1,000" is a thousand to some and one to others: the server will ask again.
  return isNumber && !/,\d{3}\s*$/.test(text) ? Number(text.replace(",", ".")) : text;
}
