import { expect, test } from "vitest";
import { positionsOf } from "./canvas/layout";
import type { Catalog } from "./catalog";
import { edit, openDraft, redo, rewrite, undo, useDraft } from "./draft";
import {
  addLink,
  addNode,
  type Link,
  linkErrorOf,
  portsOf,
  removeLink,
  removeNodes,
  renameNode,
} from "./links";
import { nodesIn, parse, withName } from "./yamlDocument";

const block = (kind: string, more = {}) => ({
  kind,
  ports: ["out"],
  inputs: {},
  schema: {},
  ...more,
});
const CATALOG = {
  manual: block("trigger"),
  step: block("flow"),
  while: block("flow", { ports: ["loop", "done"] }),
  switch: block("flow", {
    ports: ["default"],
    schema: { properties: { cases: { "x-ports": "port" } } },
  }),
  agent: block("agent", { inputs: { model: { kind: "model", least: 1, most: 1 } } }),
  model: block("model", { is_resource: true, ports: [] }),
  memory: block("memory", { is_resource: true, ports: [] }),
} as unknown as Catalog;

const FILE = `# About it.
name: flow
nodes:
  start:
    type: manual
    next: helper # first
  # The agent.
  helper:
    type: agent
    uses: {model: mini}
    next: [last]
  mini: {type: model, seed: 12345678901234567890}
  other: {type: model}
  recent: {type: memory}
  last:
    type: step
    bare: {outputs.helper.raw}
    texts: ['{outputs["helper"].raw} {outputs.helper-2.raw} {outputs.helper ?? 1}', outputs.helper]
`;
const now = () => useDraft.getState();
const data = (from: string, to: string, port = "out"): Link => ({ key: "next", from, port, to });

test("a rename reaches links and placeholders, and keeps comments, order and digits", () => {
  openDraft("flow", FILE, false);
  rewrite((document) => renameNode(document, "helper", "aide"));
  expect(now().source).toBe(
    FILE.replace("next: helper", "next: aide")
      .replace("  helper:", "  aide:")
      .replace("{outputs.helper.raw}", '"{outputs.aide.raw}"')
      .replace('["helper"]', ".aide")
      .replace(".helper ??", ".aide ??"),
  );
  rewrite((document) => renameNode(document, "aide", "v1.2"));
  expect(now().nodes.last?.bare).toBe('{outputs["v1.2"].raw}');
  undo();
  undo();
  expect(now().source).toBe(FILE);
  redo();
  expect(Object.keys(now().nodes)[1]).toBe("aide");
});

test("links are written in their shortest form, and go with their nodes", () => {
  openDraft("flow", FILE, false);
  const { id, changes } = addNode(now().nodes, "step");
  edit([...changes, ...addLink(now().nodes, data("start", id, "error"))]);
  expect(now().nodes.start?.next).toEqual({ out: "helper", error: "step" });
  edit(removeLink(now().nodes, data("start", id, "error")));
  expect(now().source).toContain("next: helper # first");
  edit(removeNodes(now().nodes, ["mini", "last", "start"]));
  expect(now().nodes.helper).toEqual({ type: "agent" });
});

test("a change to a shared part stays in its node", () => {
  const shared =
    "nodes:\n  a: &base {type: step, q: &q {n: 1}}\n  b: {<<: *base}\n  c: *base\n  d: {q: *q}\n";
  const numbers = () => Object.values(nodesIn(parse(now().source))).map((n) => (n.q as { n: 1 }).n);
  for (const [at, id] of [..."abcd"].entries()) {
    openDraft("flow", shared, false);
    edit([[["nodes", id, "q", "n"], 2]]);
    expect(numbers()).toEqual([1, 1, 1, 1].with(at, 2));
  }
  openDraft("flow", shared, false);
  edit([[["nodes", "b", "label"], "1_000"]]);
  expect(now().source).toContain('b: {<<: *base, label: "1_000"}');
  edit(removeNodes(now().nodes, ["a"]));
  expect(numbers()).toEqual([1, 1, 1]);
});

test("JSON becomes YAML once edited, and a new name changes nothing else", () => {
  const json = '{\n\t"name": "a",\n\t"nodes": {"1": {"type": "step", "text": "true"}}\n}';
  expect(withName(json, "b")).toBe(json.replace('"a"', '"b"'));
  expect(withName(FILE, "null")).toBe(FILE.replace("flow", '"null"'));
  openDraft("a", json, false);
  edit([
    [
      ["nodes", "1", "position"],
      [8, 16],
    ],
  ]);
  expect(now().source).toBe(
    'name: a\nnodes:\n  "1":\n    type: step\n    text: "true"\n    position: [8, 16]\n',
  );
});

test("a wrong link is refused for its own reason", () => {
  const nodes = { ...nodesIn(parse(FILE)), again: { type: "while", next: { loop: "helper" } } };
  const model = (to: string): Link => ({ key: "uses", from: "helper", port: "model", to });
  const tried = [
    ...["recent", "last", "other", "mini"].map(model),
    ...["mini", "start", "helper", "last", "again"].map((to) => data("last", to)),
  ];
  expect(tried.map((each) => linkErrorOf(nodes, CATALOG, each)).join()).toBe(
    "kind,kind,full,twice,resource,trigger,cycle,itself,",
  );
});

test("ports follow a node's settings", () => {
  const node = { type: "switch", cases: [{ port: "big" }], on_error: "branch" };
  expect(portsOf(node, CATALOG.switch)).toEqual(["big", "default", "error"]);
});

test("steps go left to right in a line, with resources under them", () => {
  const places = Object.fromEntries(positionsOf(nodesIn(parse(FILE)), CATALOG));
  const { start, helper, last, mini } = places as Record<
    "start" | "helper" | "last" | "mini",
    { x: 0; y: 0 }
  >;
  expect([start.x < helper.x, helper.x < last.x, mini.y > helper.y]).toEqual([true, true, true]);
  expect([start.y, last.y]).toEqual([helper.y, helper.y]);
});

test("branches stand in the order of their ports", () => {
  const fork = { type: "switch", cases: { a: 1, b: 1 }, next: { default: "z", b: "y", a: "x" } };
  const step = { type: "step" };
  const places = positionsOf({ z: step, x: step, fork, y: step }, CATALOG);
  const downwards = [..."zxy"].sort((a, b) => Number(places.get(a)?.y) - Number(places.get(b)?.y));
  expect(downwards.join("")).toBe("xyz");
});
