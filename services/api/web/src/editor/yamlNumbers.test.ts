import { expect, test } from "vitest";
import { ExactNumber } from "../api/json";
import { copyNodes } from "./canvas/commands";
import type { Catalog } from "./catalog";
import { edit, openDraft, rawValueAt, rewrite, useDraft } from "./draft";
import { renameNode } from "./links";
import { parse } from "./yamlDocument";
import { toRawValue, truncatedText } from "./yamlNumbers";

const NUMBERS = "0612345678, +221770000001, 2.10, 12e3, 0x1F, 1_0, 5., 12345678901234567890123";
const FILE = `nodes:
  a:
    type: step
    list: &numbers [${NUMBERS}]
    base: &base {zip: 01210, other: 1}
    text: Your order #42 is ready
    channel: #general
    at: {now}
    cut: {text: Hello, world}
  b:
    type: step
    list: *numbers
    merged:
      <<: *base
`;
const source = () => useDraft.getState().source;
const setting = (...path: string[]) => ["nodes", ...path];

test("an edit elsewhere leaves doubtful values as they were written, for the server to warn of", () => {
  openDraft("flow", FILE, false);
  edit([[setting("b", "label"), "B"]]);
  expect(source()).toBe(`${FILE}    label: B\n`);
  expect(copyNodes({} as Catalog, ["a"])).toContain(NUMBERS);
});

test("numbers keep their spelling when their list, alias or merged map is written out", () => {
  openDraft("flow", FILE.replace(" 1_0,", ""), false);
  const list = useDraft.getState().nodes.a?.list as unknown[];
  edit([
    [setting("a", "list"), [...list, 3]],
    [setting("b", "merged", "other"), 2],
  ]);
  const { a, b } = parse(source()).toJS().nodes;
  expect([a.list.length, b.list.length, b.merged.other]).toEqual([8, 7, 2n]);
  for (const number of [...NUMBERS.replace(" 1_0,", "").split(", "), "zip: 01210"]) {
    expect(source().split(number)).toHaveLength(3);
  }
});

test("a number that is typed as YAML is written as typed, and a text is quoted", () => {
  openDraft("flow", FILE, false);
  const typed = parse("{zip: 1210, phone: +221770000002}");
  edit([
    [setting("a", "base"), toRawValue(typed.contents, typed)],
    [setting("a", "at"), rawValueAt("b", ["merged", "zip"])],
    [setting("b", "texts"), ["007", "-0x1F", "a #1"]],
  ]);
  expect(source()).toContain("{zip: 1210, phone: +221770000002}");
  expect(source()).toContain("at: 01210");
  expect(source()).toMatch(/- "007"\s+- "-0x1F"\s+- "a #1"/);
});

test("a comment that cuts a typed text is told from an ordinary one", () => {
  expect(truncatedText(parse("Your order #42 is ready"))).toBe("#42 is ready");
  expect(truncatedText(parse("a: #general"))).toBe("#general");
  expect(truncatedText(parse('a: b # why\nc: "d #1"'))).toBeUndefined();
});

test("a rename reaches a path that is a default", () => {
  const text = (id: string) =>
    `{input.x ?? outputs.${id}.raw ?? "?? outputs.a.raw"} {outputs.${id}.raw??outputs.${id}} ?? outputs.a.raw`;
  openDraft("flow", `nodes: {a: {type: step}, b: {text: '${text("a")}'}}`, false);
  rewrite((document) => renameNode(document, "a", "c"));
  expect(useDraft.getState().nodes.b?.text).toBe(text("c"));
});

test("a long whole number is read, compared and written with all its digits", () => {
  openDraft("flow", "nodes:\n  a: {type: step, id: 1234567890123456789, list: [{}]}\n", false);
  const id = useDraft.getState().nodes.a?.id;
  expect(id).toEqual(new ExactNumber("1234567890123456789"));
  edit([
    [setting("a", "id"), new ExactNumber("1234567890123456788")],
    [setting("a", "list"), [id, { id }]],
  ]);
  expect(source()).toContain("id: 1234567890123456788,");
  expect(source()).toContain("[1234567890123456789, {id: 1234567890123456789}]");
});
