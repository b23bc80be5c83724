import { expect, test } from "vitest";
import { copiedText, editedText, kindOf, shownText } from "./cells";

test("a long id is a number with all its digits", () => {
  const cell = { stored: "1234567890123456789", typed: "1234567890123456789" };
  expect([kindOf(cell), shownText(cell.stored)]).toEqual(["number", "1234567890123456789"]);
});

test("in French, only a number is edited with a decimal comma", () => {
  expect(editedText({ stored: "1.234", typed: "1.234" }, true)).toBe("1,234");
  expect(editedText({ stored: '"1.234"', typed: "'1.234" }, true)).toBe("'1.234");
  expect(editedText({ stored: '"a.b"', typed: null }, true)).toBe("a.b");
});

test.each([
  ['{"a":1}', '{"a":1}'],
  ['"No"', '"No"'],
  ['a\n"b"', '"a\n""b"""'],
  ['"a""b"', '"""a""""b"""'],
])("%j is copied as %j", (text, copied) => {
  expect(copiedText(text)).toBe(copied);
});
