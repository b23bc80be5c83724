/** A cell's value and the text that a person types for it. */

import { parseJson } from "../api/json";

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?$/;
const FIGURE = /^\d+(\.\d+)*$/;
const LIKE_VERSION = /^\d{1,3}\.[1-9]\d?0$/;
const EXACT_DIGITS = 15;
const MARK = "'";

/** As in a spreadsheet, an apostrophe in front keeps `42` or `true` as text. */
export function typedValue(text: string, decimalComma: boolean): unknown {
  if (text.startsWith(MARK)) return needsMark(text, decimalComma) ? text.slice(1) : text;
  const bare = text.trim();
  const number = decimalComma ? bare.replace(",", ".") : bare;
  if (NUMBER.test(number) && number.replace(/\..*|-/g, "").length <= EXACT_DIGITS) {
    return Number(number);
  }
  if (/^(true|false)$/i.test(bare)) return bare.toLowerCase() === "true";
  try {
    return /^[[{]/.test(bare) ? parseJson(bare) : text;
  } catch {
    return text;
  }
}

export function isPadded(value: unknown): boolean {
  return typeof value === "string" && /^0\d+$/.test(value);
}

/** Whether a column's figures are text, as postcodes and versions are. */
function holdsCodes(values: unknown[]): boolean {
  const figures = values.filter((each) => typeof each === "string" && FIGURE.test(each));
  const hasNumbers = values.some((each) => typeof each === "number");
  return figures.some((each) => !hasNumbers || isPadded(each));
}

/** As `typedValue`, but 75002 is text beside 01210. */
export function valueAmong(column: unknown[], text: string, decimalComma: boolean): unknown {
  const bare = text.trim();
  return FIGURE.test(bare) && holdsCodes(column) ? bare : typedValue(text, decimalComma);
}

/** Whether 3.10 became 3.1 in a column where no other number shows that it was meant as one. */
export function lostItsZero(column: unknown[], text: string, value: unknown): boolean {
  const isFirst = !column.some((each) => typeof each === "number");
  return typeof value === "number" && isFirst && LIKE_VERSION.test(text.trim());
}

function needsMark(text: string, decimalComma: boolean): boolean {
  return typeof typedValue(text.replace(/^'+/, ""), decimalComma) !== "string";
}

export function shownText(value: unknown): string {
  return typeof value === "string" ? value : value == null ? "" : JSON.stringify(value);
}

export function editedText(value: unknown, decimalComma: boolean): string {
  const marked = typeof value === "string" && needsMark(value, decimalComma);
  return (marked ? MARK : "") + shownText(value);
}

/** A column may be named `constructor`. */
export function cellOf(cells: Record<string, unknown>, column: string): unknown {
  return Object.hasOwn(cells, column) ? cells[column] : undefined;
}
