import { isRecord, parseJson } from "../../api/json";

const BLANKS: Record<string, unknown> = { string: "", number: 0, integer: 0, boolean: false };

/** A value to start from, in the shape of a JSON Schema. */
export function sampleOf(schema: unknown): unknown {
  if (!isRecord(schema)) return {};
  const [suggested] = [schema.default, schema.const, schema.examples, schema.enum]
    .map((each, at) => (at > 1 && Array.isArray(each) ? each[0] : each))
    .filter((each) => each !== undefined);
  if (suggested !== undefined) return suggested;
  if (schema.type === "array") return [sampleOf(schema.items)];
  if (!isRecord(schema.properties)) return BLANKS[String(schema.type)] ?? {};
  return Object.fromEntries(Object.entries(schema.properties).map(([k, v]) => [k, sampleOf(v)]));
}

const TEXT_FIELDS: unknown[] = ["text", "long_text", "email", "hidden"];

/** What a form's run gets if each field is left empty. */
export function blankAnswers(fields: unknown): Record<string, unknown> {
  const blank = ({ type = "text", multiple }: Record<string, unknown>) => {
    if (type === "choices" || multiple) return [];
    if (type === "checkbox") return false;
    return TEXT_FIELDS.includes(type) ? "" : null;
  };
  const named = [fields].flat().filter(isRecord);
  return Object.fromEntries(named.map((field) => [String(field.name ?? ""), blank(field)]));
}

/** Parses what was typed as JSON, or else keeps it as text. */
export function parseInput(typed: string, notJson: string): unknown {
  try {
    return parseJson(typed);
  } catch {
    if (/^\s*[[{]/.test(typed)) throw new Error(notJson);
    return typed.trim() ? typed : null;
  }
}
