/** Converts between a connection's stored fields and the texts of its form. */
import type { Schemas } from "../api/client";
import { parseJson } from "../api/json";
import { numberOrText } from "../editor/settings/schema";
import type { KindField } from "./kinds";

export type Connection = Schemas["Connection"];

/** The text of each field that the person has touched. The others show what is stored. */
export type Edits = Record<string, string>;

function storedValue(field: KindField, stored: Connection | undefined): unknown {
  return field.isSecret ? null : ((stored as Record<string, unknown>)?.[field.name] ?? null);
}

export function textOf(field: KindField, stored: Connection | undefined, edits: Edits): string {
  if (Object.hasOwn(edits, field.name)) return edits[field.name] as string;
  const value = storedValue(field, stored);
  if (field.control === "switch") return String(value ?? field.schema.default ?? false);
  if (field.control === "choice") return String(value ?? field.schema.default ?? "");
  if (value === null) return "";
  if (field.control === "lines" && Array.isArray(value)) return value.join("\n");
  return field.control === "json" ? JSON.stringify(value, null, 2) : String(value);
}

/** Reads a field's text. What cannot be read goes as it is, for the server to refuse. */
function parseText({ control, schema }: KindField, text: string): unknown {
  if (text === "") return null;
  switch (control) {
    case "text":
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

function isNewAddress(field: KindField, stored: Connection, edits: Edits): boolean {
  const address = textOf(field, stored, edits).trim().replace(/\/+$/, "");
  return address !== (storedValue(field, stored) ?? "");
}

/** True if saving would give the connection another address. */
export function changesAddress(fields: KindField[], stored: Connection | undefined, edits: Edits) {
  return fields.some((field) => stored && field.isAddress && isNewAddress(field, stored, edits));
}

/** The fields to send: only those that were changed, so that a colleague's change stays. */
export function changedFields(fields: KindField[], stored: Connection | undefined, edits: Edits) {
  const moves = changesAddress(fields, stored, edits);
  const changed = fields.flatMap((field) => {
    const text = textOf(field, stored, edits);
    const value = parseText(field, text);
    const isChanged = () => {
      if (field.isSecret) return text !== "";
      if (!stored) return text !== "" && (field.required || text !== textOf(field, stored, {}));
      if (field.isAddress) return isNewAddress(field, stored, edits);
      // A new address resets such a field, unless what the form shows is sent with it.
      if (moves && field.schema["x-bound-to-address"]) return true;
      return text !== textOf(field, stored, {});
    };
    return isChanged() ? [[field.name, value] as const] : [];
  });
  return Object.fromEntries(changed);
}
