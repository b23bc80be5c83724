/** A cell as it is shown, edited and copied. Only the server reads what is typed. */
import type { Schemas } from "../api/client";
import { ExactNumber, parseJson } from "../api/json";

export type Cell = Schemas["GridCell"];

/** Its JSON type, but for null. */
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

/** As a spreadsheet copies it, so that text with a line break is pasted as one cell. */
export function copiedText(text: string): string {
  return /^"|[\t\r\n]/.test(text) && /[\t\r\n"]/.test(text.replace(/^"|"$/g, ""))
    ? `"${text.replaceAll('"', '""')}"`
    : text;
}
