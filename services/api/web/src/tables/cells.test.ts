import { expect, test } from "vitest";
import { cellOf, editedText, typedValue } from "./cells";

test.each([
  ["42", 42],
  ["-1.50", -1.5],
  ["TRUE", true],
  ['{"a": [1]}', { a: [1] }],
  ["'42", "42"],
  ...["007", "+33", "1,234", "12345678901234567890", "{draft}", "'tis", "=1+1", ""].map(
    (text) => [text, text] as [string, unknown],
  ),
] as [string, unknown][])("typing %s gives %o", (text, value) => {
  expect(typedValue(text, false)).toEqual(value);
});

test("in French, a comma is a decimal mark", () => {
  expect(typedValue("12,5", true)).toBe(12.5);
});

test.each(["42", "'42", "true", "[1]", "12,5", 42, false, { a: "1" }])(
  "%o is edited as text that gives it back",
  (value) => {
    for (const comma of [true, false]) {
      expect(typedValue(editedText(value, comma), comma)).toEqual(value);
    }
  },
);

test("a blank cell is blank whatever its column's name", () => {
  expect(cellOf({}, "constructor")).toBeUndefined();
});
