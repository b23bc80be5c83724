import { expect, test } from "vitest";
import { cellOf, editedText, lostItsZero, typedValue, valueAmong } from "./cells";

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

test.each([
  [["01210", 75001], "75002", "75002"],
  [["3.9", undefined], "3.10", "3.10"],
  [["01210"], "true", true],
  [["42", 7], "8", 8],
  [["Paris"], "8", 8],
] as [unknown[], string, unknown][])("beside %o, typing %s gives %o", (column, text, value) => {
  expect(valueAmong(column, text, false)).toBe(value);
});

test("a lost final zero is noticed, unless the column holds numbers", () => {
  expect(lostItsZero(["x"], "3.10", 3.1)).toBe(true);
  expect(lostItsZero([2.5], "3.10", 3.1)).toBe(false);
});

test("a blank cell is blank whatever its column's name", () => {
  expect(cellOf({}, "constructor")).toBeUndefined();
});
