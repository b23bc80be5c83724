/** Formats a cell for showing, editing and copying. Only the server parses what is typed. */
import type { Schemas } from "../api/client";
import { ExactNumber, parseJson } from "../api/json";

export type Cell = Schemas["GridCell"];

/** A cell's JSON type, except for null. */
export function kindOf(cell: Cell | undefined): string {
  const value = cell ? parseJson(cell.stored) : "";
  return value instanceof ExactNumber ? "number" : typeof value;
}

export function shownText(stored: string | null | undefined): string {
  return stored?.startsWith('"') ? parseJson<string>(stored) : (stored ?? "");
}

export function editedText(cell: Cell | undefined, decimalComma: boolean): string {
  const text = cell?.typed ?? shownText(cell?.stored);
  return decimalComma && kindOf(cell) === "number" ? text.replace(".", ",") : text;
}

/** A cell's text as a spreadsheet copies it, so that a line break is pasted inside one cell. */
export function copiedText(text: string): string {
  return /^"|[\t\r\n]/.test(text) && /[\t\r\n"]/.test(text.replace(/^"|"$/g, ""))
    ? `"${text.replaceAll('"', '""')}"`
    : text;
}
