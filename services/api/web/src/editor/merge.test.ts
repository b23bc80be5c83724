import { expect, test } from "vitest";
import { merge } from "./merge";

const lines = (letters: string) => [...letters].join("\n");

test.each([
  ["aXcd", "abcYd", "aXcYd"],
  ["aXcd", "abYd", "aXYd"],
  ["bcd", "abcdY", "bcdY"],
  ["aXcd", "aXcY", "aXcY"],
  ["aXcd", "aYbcd", "aYXcd"],
  ["aXcd", "aYcd", undefined],
  ["aXcd", "ad", undefined],
  ["abXcd", "abYcd", undefined],
  ["abXcd", "ad", undefined],
])("abcd changed to %s and to %s gives %s", (one, other, both) => {
  expect(merge(lines("abcd"), lines(one), lines(other))).toBe(both && lines(both));
  expect(merge(lines("abcd"), lines(other), lines(one))).toBe(both && lines(both));
});
