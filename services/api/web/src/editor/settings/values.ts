/** Converts a value of any type to and from the text of its field. */
import { CST, Lexer, stringify } from "yaml";
import { ExactNumber, isRecord, parseJson } from "../../api/json";
import { parse, sourceError } from "../yamlDocument";
import { isNumber, toRawValue, WRITE_OPTIONS } from "../yamlNumbers";
import { useMessages } from "./messages";
import { numberOrText } from "./schema";

export const VALUE_TYPES = ["text", "number", "boolean", "json", "null"] as const;
export type ValueType = (typeof VALUE_TYPES)[number];
export type ParseResult = { value?: unknown; fault?: string };

export const BLANKS = { text: "", number: 0, boolean: false, json: {}, null: null };

const AS_JSON = {
  collectionStyle: "flow",
  defaultStringType: "QUOTE_DOUBLE",
  defaultKeyType: "QUOTE_DOUBLE",
  doubleQuotedAsJSON: true,
  flowCollectionPadding: false,
  lineWidth: 32,
} as const;

export function typeOf(value: unknown): ValueType {
  if (value === null) return "null";
  if (typeof value === "number" || value instanceof ExactNumber || isNumber(value)) return "number";
  if (typeof value === "boolean") return "boolean";
  return typeof value === "object" ? "json" : "text";
}

/** A value's text. Given what `rawValueAt` returns, it shows each number as the file writes it. */
export function textOf(written: unknown): string {
  if (isNumber(written)) return written.source ?? String(written.value);
  if (typeOf(written) !== "json") return String(written ?? "");
  return stringify(written, { ...WRITE_OPTIONS, ...AS_JSON }).trimEnd();
}

export function yamlOf(written: unknown): string {
  if (written === undefined) return "";
  return stringify(written, { ...WRITE_OPTIONS, lineWidth: 0 }).replace(/^(.*)\n$/, "$1");
}

/** The type that a text has as JSON. So `0612345678` and `+221` stay texts. */
export function guessType(text: string): ValueType {
  try {
    const type = typeOf(parseJson(text));
    return type === "null" || readAs(type, text).fault ? "text" : type;
  } catch {
    return "text";
  }
}

export function readAs(type: ValueType, text: string): ParseResult {
  const messages = useMessages.now();
  if (type === "text") return { value: text };
  if (type === "null") return { value: null };
  if (type === "json") {
    const read = readYaml(text);
    return read.fault || typeOf(read.value) === type ? read : { fault: messages.notJson };
  }
  // As it is spelt, so that the server can warn of `007` or of a phone number.
  if (type === "number" && /^[-+]?\d+(\.\d+)?$/.test(text)) return readYaml(text);
  const booleans = new Map([true, false].map((each) => [String(each), each]));
  const value = type === "number" ? numberOrText(text) : booleans.get(text.trim());
  return typeOf(value) === type ? { value } : { fault: messages.notNumber };
}

/**
 * Parses a field's YAML. Refuses what the file would not hold as it was typed. `before` is the
 * value that it replaces.
 */
export function readYaml(text: string, before?: unknown): ParseResult {
  const messages = useMessages.now();
  const file = parse(text);
  const fault = sourceError(file);
  if (fault) return { fault };
  const tokens = [...new Lexer().lex(text)];
  const comment = tokens.find((token, at) => token[0] === "#" && tokens[at - 1] !== CST.SCALAR);
  if (comment) return { fault: messages.comment(comment) };
  const value = toRawValue(file.contents, file);
  return splitsSentence(before, value) ? { fault: messages.colon } : { value };
}

/** Whether a colon has made a sentence into the key of a map. */
function splitsSentence(before: unknown, after: unknown): boolean {
  if (typeOf(after) !== "json") return false;
  const entries = Object.entries(after as object);
  if (typeof before === "string") {
    const [key = ""] = entries[0] ?? [];
    return isRecord(after) && entries.length === 1 && /\s/.test(key) && key.startsWith(before);
  }
  const earlier = new Map(Object.entries(before ?? {}));
  return entries.some(([key, item]) => splitsSentence(earlier.get(key), item));
}
