import { expect, test } from "vitest";
import { stateEdits } from "./state";

test("only changed, added and removed names are sent", () => {
  const found = { same: [1], changed: 1, removed: 1 };
  const typed = '{"same": [1], "changed": 2, "added": 3}';
  expect(stateEdits(typed, found)).toEqual({ changed: 2, added: 3, removed: null });
});

test.each(["{", "[]", "null", "1"])("%s is no state", (text) => {
  expect(stateEdits(text, {})).toBeNull();
});
