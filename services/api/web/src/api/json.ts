/** The app's one way to read JSON. It keeps the numbers that JavaScript would round. */
import { commonWords } from "../ui/words";

const { rawJSON } = JSON as { rawJSON?: (text: string) => unknown };
const MAY_BE_LARGE = /\d{16}|\d[eE]\+?\d{3}/;

/** A number kept as its digits. `String` and `JSON.stringify` write it as it was read. */
export class ExactNumber {
  constructor(readonly digits: string) {
    if (!rawJSON) throw new Error(commonWords().oldBrowser);
  }

  toString() {
    return this.digits;
  }

  toJSON() {
    return rawJSON?.(this.digits);
  }
}

/** A JSON object. To `typeof`, an exact number is an object too. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  if (Array.isArray(value) || value instanceof ExactNumber) return false;
  return typeof value === "object" && value !== null;
}

function keepDigits(_: string, value: unknown, { source = "0" }: { source?: string } = {}) {
  if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
  return /^-?\d+$/.test(source) || !Number.isFinite(value) ? new ExactNumber(source) : value;
}

export function parseJson<Value = unknown>(text: string): Value {
  return JSON.parse(text, MAY_BE_LARGE.test(text) ? keepDigits : undefined);
}
