import { expect, test } from "vitest";
import type { Catalog } from "../catalog";
import { openDraft, undo, useDraft } from "../draft";
import { autoLayout, copyNodes, insertNode, pasteNodes } from "./commands";

const CATALOG = {
  step: { kind: "flow", ports: ["out"], inputs: {}, schema: {} },
  model: { kind: "model", is_resource: true, ports: [], inputs: {}, schema: {} },
} as unknown as Catalog;
const FILE = `nodes:
  a: {type: step, next: b, uses: {model: m}, query: &q {n: 1}}
  # Reads the first.
  b: {type: step, next: c, text: "{outputs.a.raw}"}
  c: {type: step, query: *q}
  m: {type: model}
`;
const now = () => useDraft.getState();

test("copies link to each other, share resources, and stand apart from the originals", () => {
  openDraft("flow", FILE, false);
  expect(pasteNodes(CATALOG, copyNodes(CATALOG, ["a", "b"]))).toEqual(["a-2", "b-2"]);
  expect(now().nodes["a-2"]).toMatchObject({ next: "b-2", uses: { model: "m" }, query: { n: 1 } });
  expect(now().nodes["b-2"]).toEqual({
    type: "step",
    text: "{outputs.a-2.raw}",
    position: expect.anything(),
  });
  expect(now().source.match(/Reads the first/g)).toHaveLength(2);
  expect(new Set(Object.values(now().nodes).map((node) => `${node.position}`)).size).toBe(6);
  undo();
  for (const text of ["words", "a: [", "nodes: 3", ""])
    expect(pasteNodes(CATALOG, text)).toEqual([]);
  expect(now().source).toBe(FILE);
});

test("the layout stays automatic until a node is put somewhere, and again once tidied", () => {
  openDraft("flow", "nodes: {}\n", false);
  const centre = { x: 0, y: 0 };
  const from = insertNode(CATALOG, "step", {}, centre);
  insertNode(CATALOG, "step", { outlet: { key: "next", from, port: "out" } }, centre);
  expect(now().source).toBe(
    "nodes:\n  step:\n    type: step\n    next: step-2\n  step-2:\n    type: step\n",
  );
  insertNode(CATALOG, "model", {}, centre);
  expect(now().source.match(/position/g)).toHaveLength(3);
  autoLayout();
  expect(now().source).not.toContain("position");
});

test.each([
  ["a deleted trigger's step", "", "a"],
  ["the step of the chat", "  t: {type: chat_trigger, next: b}\n", "b"],
  ["neither of two loose steps", "  d: {type: step}\n", undefined],
  ["neither of a chat's two steps", "  t: {type: chat_trigger, next: [a, b]}\n", undefined],
])("a new channel leads to %s", (_, more, next) => {
  const trigger = { kind: "trigger", ports: ["out"], inputs: {}, schema: {} };
  const slack = { ...trigger, schema: { "x-channel": true } };
  const catalog = { ...CATALOG, chat_trigger: trigger, slack } as unknown as Catalog;
  openDraft("flow", FILE + more, false);
  const id = insertNode(catalog, "slack", {}, { x: 0, y: 0 });
  expect(now().nodes[id]?.next).toBe(next);
});
