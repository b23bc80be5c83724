import { expect, test, vi } from "vitest";
import { type Connection, changedFields } from "./formValues";
import { readKind } from "./kinds";

vi.mock("../api/client", () => ({}));

const { fields } = readKind({
  provider: "queue",
  title: "Queue",
  schema: {
    required: ["server", "tls"],
    properties: {
      server: { type: "string", "x-address": true },
      password: { type: "string", writeOnly: true },
      key: { type: "string", writeOnly: true },
      pin: { type: "string", "x-bound-to-address": true },
      tls: { type: "boolean" },
      compress: { type: "boolean", default: true },
      level: { enum: [1, 2], default: 1 },
      wait: { type: "number" },
      topics: { type: "array", items: { type: "string" } },
      options: { type: "object" },
    },
  },
});
const stored = { server: "q://a", pin: "p", tls: true, wait: 2 } as unknown as Connection;

test("a new connection sends what was typed, in each field's type, and no default", () => {
  const edits = { server: "q://a", key: "007", level: "2", wait: "1,5", topics: "a\n\n b\n" };
  expect(changedFields(fields, undefined, { ...edits, options: '{"a": 1}' })).toEqual({
    server: "q://a",
    key: "007",
    tls: false,
    level: 2,
    wait: 1.5,
    topics: ["a", "b"],
    options: { a: 1 },
  });
});

test("a change sends only what differs, and keeps a secret that is left empty", () => {
  const edits = { server: "q://a/", password: "", key: "k", tls: "true", wait: "" };
  expect(changedFields(fields, stored, edits)).toEqual({ key: "k", wait: null });
});

test("a new address takes along the fields that it would reset", () => {
  expect(changedFields(fields, stored, { server: "q://b" })).toEqual({ server: "q://b", pin: "p" });
});
