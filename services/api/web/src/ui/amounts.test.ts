import { expect, test } from "vitest";
import { formatAmount, parseAmount } from "./amounts";
import { usePreferences } from "./preferences";

test.each([
  ["en", "1.234", "1,234"],
  ["fr", "1,234", "1.234"],
] as const)("in %s, %s is a fraction and %s is refused", (language, fraction, doubtful) => {
  usePreferences.setState({ language });
  expect(parseAmount(fraction)).toBe(1.234);
  expect(formatAmount(1.234)).toBe(fraction);
  expect(["12,50", "12.5", "0,150", "1 200"].map(parseAmount)).toEqual([12.5, 12.5, 0.15, 1200]);
  expect(parseAmount(formatAmount(1e-7))).toBe(1e-7);
  for (const text of [doubtful, "1,234.50", "-1", "ten", " "]) {
    expect(() => parseAmount(text)).toThrow(text);
  }
});
