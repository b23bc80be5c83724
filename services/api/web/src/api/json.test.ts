import { replaceEqualDeep } from "@tanstack/react-query";
import { expect, test } from "vitest";
import { isRecord, parseJson } from "./json";

test.each([
  '{"id":1234567890123456789,"less":[-9007199254740993]}',
  '{"text":"1234567890123456789","safe":9007199254740991,"float":1e+21}',
  "[1e999,0.1234567890123456]",
  '{"__proto__":{"id":18446744073709551615}}',
])("%s is written as it was read", (text) => {
  expect(JSON.stringify(parseJson(text))).toBe(text);
});

test("a long number is no record, and shows its digits", () => {
  const id = parseJson("1234567890123456789");
  expect([isRecord(id), `${id}`]).toEqual([false, "1234567890123456789"]);
});

test("a long number outlasts a query being read again", () => {
  const [before, after] = ["[1234567890123456789]", "[1234567890123456788]"];
  expect(JSON.stringify(replaceEqualDeep(parseJson(before), parseJson(after)))).toBe(after);
});
