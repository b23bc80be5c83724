/** Parses JSON without rounding large numbers. The app parses JSON nowhere else. */
import { commonMessages } from "../ui/messages";

const { rawJSON } = JSON as { rawJSON?: (text: string) => unknown };
const MAY_BE_LARGE = /\d{16}|\d[eE]\+?\d{3}/;

/** A number kept as its digits. `String` and `JSON.stringify` write it as it was read. */
export class ExactNumber {
  constructor(readonly digits: string) {
    if (!rawJSON) throw new Error(commonMessages().oldBrowser);
  }

  toString() {
    return this.digits;
  }

  toJSON() {
    return rawJSON?.(this.digits);
  }
}

/** True for a JSON object. `typeof` would also accept an `ExactNumber`. */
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
