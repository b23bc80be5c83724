import { commonMessages } from "./messages";
import { usePreferences } from "./preferences";

const decimalMark = () => (usePreferences.getState().language === "fr" ? "," : ".");

/**
 * The props of an input for a sum of money. Not `type="number"`: a browser whose menus are in
 * English reads 12,50 there as 1250.
 */
export const AMOUNT_INPUT = { inputMode: "decimal", autoComplete: "off" } as const;

/** Reads a sum with either decimal mark, and refuses one that could be read in two ways. */
export function parseAmount(typed: string): number {
  const text = typed.replace(/\s/g, "");
  const mayBeThousands = /^[1-9]\d{0,2}[.,]\d{3}$/.test(text) && !text.includes(decimalMark());
  if (mayBeThousands || !/^(\d+[.,]?\d*|[.,]\d+)$/.test(text)) {
    throw new Error(commonMessages().notAnAmount(typed));
  }
  return Number(text.replace(",", "."));
}

export function formatAmount(amount: number | null | undefined): string {
  const digits = amount?.toLocaleString("en", { useGrouping: false, maximumFractionDigits: 20 });
  return digits?.replace(".", decimalMark()) ?? "";
}
