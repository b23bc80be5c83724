import fc from "fast-check";
import { expect, test } from "vitest";
import { isRecord, parseJson } from "../api/json";
import { autoLayout, copyNodes, deleteSelection, moveNodes, pasteNodes } from "./canvas/commands";
import type { Catalog } from "./catalog";
import { edit, openDraft, type Path, rewrite, useDraft } from "./draft";
import { addLink, renameNode } from "./links";
import { renameKey, writeSetting } from "./settings/changes";
import { FIELDS, JSON_SCHEMA } from "./settings/fields";
import { nodesIn, parse } from "./yamlDocument";

const CATALOG = {
  classify: { ports: [], inputs: {}, schema: { properties: { categories: { "x-ports": true } } } },
} as unknown as Catalog;
const EXAMPLES = Object.values(
  import.meta.glob<string>("../../../../../examples/*.yaml", {
    query: "?raw",
    import: "default",
    eager: true,
  }),
);
const now = () => useDraft.getState();
const commentsOf = (text: string) => (text.match(/(?<=^|\s)# .*/gm) ?? []).sort();

/** The settings of a generated node. `§` is where a comment may be, and `@` a unique number. */
const SETTINGS = [
  "text@:    'it''s @'§",
  'say@: "caf\\u00e9"§',
  "id@: 1234567890123456789@§",
  "empty@:§",
  "bare@: {input.x@}§",
  "numbers@: [ 0x1F,2.10 , 0612, 12e3, 9007199254740993 ]§",
  "pair@: { a: 1,  b: [x, {c: ~}] }§",
  "tools@:§\n§\n- one@§\n\n§\n-   two@§\n- 'three@'",
  "wide@: [§\n    a@,§\n   §\n    b@,§\n    c@§\n  ]",
  "fields@:§\n  §\n  - name: a@§\n    §\n    type: str\n     §\n  §\n  - {name: b@}§\n  - - x@§\n    - y@",
  "map@:\n     §\n     a@: yes§\n\n     b@ : No§\n     §",
  "folded@: >-§\n    One @\n    and two @.\n\n    Three @.",
  "literal@: |§\n  One @\n    two @",
  "plain@: over @\n  two lines @§",
  "shared@: &s@§\n  n@: 1.0§\nagain@: *s@§\nmerged@:\n  <<: *s@\n  own@: 2§",
];

const generated = fc
  .record({
    nodes: fc.array(fc.shuffledSubarray(SETTINGS, { maxLength: 4 }), {
      minLength: 1,
      maxLength: 3,
    }),
    comments: fc.array(fc.boolean(), { minLength: 7, maxLength: 7 }),
    indent: fc.constantFrom("  ", "    ", " "),
    ending: fc.constantFrom("\n", "\r\n"),
    last: fc.constantFrom("", "\n", "\n\n# The end.\n"),
  })
  .map(({ nodes, comments, indent, ending, last }) => {
    let count = 0;
    const bodies = nodes.map((settings, at) => {
      const numbered = settings.map((each) => each.replaceAll("@", String(count++)));
      const body = ["type: step§", ...numbered].join("\n§\n").replace(/^(?=.)/gm, indent);
      return `§\nn${at}:§\n${body}`.replace(/^(?=.)/gm, indent);
    });
    const text = `# About it.\n---\nname:   flow\nnodes:§\n${bodies.join("\n\n")}${last}`;
    const comment = () => (comments[count++ % comments.length] ? ` # note ${count}` : "");
    return text.replace(/§/g, comment).replace(/^ +$/gm, "").replaceAll("\n", ending);
  });

const text = fc.constantFrom(
  "new",
  "",
  "a: b",
  "a #1",
  "007",
  "1_0",
  "x, y",
  "a\nb",
  " a\n",
  "a\n\n",
  "\n",
  "{input}",
);
const value = fc.oneof(
  text,
  fc.constantFrom(0, 1.5, true, null, [], {}, ["p", { q: [1] }], { r: "s" }),
);
const action = fc.record({
  kind: fc.constantFrom("set", "add", "remove", "rename", "raise", "type"),
  place: fc.nat(),
  /** Some controls give the whole list or map that holds the change. */
  whole: fc.boolean(),
  value,
});
type Action = typeof action extends fc.Arbitrary<infer Each> ? Each : never;
type Holder = Record<string | number, unknown>;

function pathsIn(holder: unknown, path: Path): Path[] {
  if (!isRecord(holder) && !Array.isArray(holder)) return [];
  return Object.entries(holder).flatMap(([key, item]) => {
    const inner = [...path, Array.isArray(holder) ? Number(key) : key];
    return [inner, ...pathsIn(item, inner)];
  });
}

/** Does to the draft what a form does, and the same to `model`. Gives the paths that it touched. */
function perform(model: Holder, { kind, place, whole, value }: Action, fresh: string): Path[] {
  const paths = pathsIn(model, []).filter((each) => each.length > 1 && each[1] !== "type");
  const path = paths[place % paths.length];
  if (!path) return [];
  const [id, ...setting] = path as [string, ...Path];
  const [key, above] = [path.at(-1) as string | number, setting.slice(0, -1)];
  const holder = path.slice(0, -1).reduce((each, step) => each[step] as Holder, model);
  const list = Array.isArray(holder) ? holder : undefined;
  const at = Number(key);
  const give = (changed: string | number, item: unknown, isWhole = whole) =>
    isWhole
      ? writeSetting({}, id, above, cloned(holder))
      : writeSetting({}, id, [...above, changed], item === undefined ? item : cloned(item), true);
  if (kind === "add") {
    const added = list?.length ?? fresh;
    holder[added as string] = structuredClone(value);
    give(added, value, whole || Boolean(list));
    return [[id, ...above, added]];
  }
  if (kind === "remove") {
    // Of two equal items, a whole list cannot say which one went.
    const hasTwin = list?.some((each, other) => other !== at && isEqual(each, list[at]));
    if (list) list.splice(at, 1);
    else delete holder[key];
    give(key, undefined, whole && !hasTwin);
  } else if (kind === "raise" && list && at > 0) {
    list.splice(at - 1, 2, list[at], list[at - 1]);
    give(key, undefined, true);
    return [path, [id, ...above, at - 1]];
  } else if (kind === "rename" && !list) {
    holder[fresh] = holder[key];
    delete holder[key];
    if (whole) give(key, undefined);
    else renameKey({}, id, above, String(key), fresh);
  } else {
    const typed = kind === "type" && typeof holder[key] === "string";
    holder[key] = typed ? `${holder[key]} more` : structuredClone(value);
    give(key, holder[key]);
  }
  return [path];
}

const cloned = <Value>(value: Value) => parseJson<Value>(JSON.stringify(value));

const isEqual = (one: unknown, other: unknown) => JSON.stringify(one) === JSON.stringify(other);

/** The lines of a file that a change at these paths has no reason to rewrite. */
function untouched(source: string, paths: Path[]): string[] {
  const document = parse(source);
  const lines = source.split("\n");
  const lineAt = (offset: number) => source.slice(0, offset).split("\n").length - 1;
  const touched = new Set<number>();
  const touch = (from: number, to: number) => {
    for (let line = lineAt(from); line <= lineAt(Math.max(from, to - 1)); line++) touched.add(line);
  };
  type Parsed = { range: number[]; flow?: boolean; anchor?: string; items?: Item[] };
  type Item = Parsed & { key?: Parsed; value?: Parsed };
  for (const path of paths) {
    let node = document.get("nodes", true) as Parsed;
    let head = 0;
    for (const [depth, step] of path.entries()) {
      const items = node.items ?? [];
      const item =
        typeof step === "number" ? items[step] : items.find((each) => `${each.key}` === step);
      const isLast = depth === path.length - 1;
      const [from = 0, to = 0] = node.range;
      // What shares a changed value is written out, and so is a shared value that is changed.
      const shared = source.slice(from, to).match(/(?<=[&*])s\d+/g) ?? [];
      const isShared = !item || isLast || node.anchor;
      for (const name of [node.anchor, ...(isShared ? shared : [])].filter(Boolean)) {
        for (const use of source.matchAll(new RegExp(`\\*${name}\\b`, "g"))) touch(use.index, 0);
      }
      // Brackets need their commas, and a holder that is emptied or filled changes its first line.
      if (node.flow || !node.items) touch(head, to);
      if (isLast && items.length < 2) touch(head, from);
      const merge = items.find((each) => source.startsWith("<<", each.key?.range[0]));
      if (!item && merge) touch(merge.key?.range[0] as number, merge.value?.range[2] as number);
      if (!item) break;
      const holderLine = lines[lineAt(head)] as string;
      head = (item.key ?? item).range[0] as number;
      node = item.key ? (item.value ?? item.key) : item;
      if (!isLast) continue;
      const start = item.key ? head : source.lastIndexOf("-", head - 1);
      const end = node.range[1] as number;
      // The comments that are indented under an entry are part of it, or of its emptied holder.
      const deeper =
        items.length < 2 ? holderLine.search(/\S/) + 1 : start - source.lastIndexOf("\n", start);
      const under = new RegExp(`^.*(\\s*\\n {${deeper},}#.*)*`).exec(source.slice(end - 1));
      touch(start, end - 1 + Math.max(1, under?.[0].length ?? 0));
      // The entry after one that stood beside a dash takes its place there.
      const next = items[1] && (items[1].key ?? items[1]).range[0];
      if (item === items[0] && next && /- +(- +)?$/.test(source.slice(0, head)))
        touch(head, next + 1);
    }
  }
  return lines.filter((line, at) => !touched.has(at) && line.trim()).map(withoutLast(lines));
}

/** A last line that has no line break gains one when another follows it. */
const withoutLast = (lines: string[]) => (line: string) =>
  line === lines.at(-1) ? line.trimEnd() : line;

function expectInOrder(kept: string[], source: string) {
  let from = 0;
  const text = `\n${source}${source.includes("\r") ? "\r\n" : "\n"}`;
  for (const line of kept) {
    const found = [`\n${line}\n`, `\n${line}\r\n`].map((each) => text.indexOf(each, from));
    const at = Math.min(...found.filter((each) => each >= 0));
    expect(at, `${JSON.stringify(line)} in\n${source}`).toBeLessThan(text.length);
    from = at + 1;
  }
}

test.each([
  ["an example", fc.constantFrom(...EXAMPLES), 30],
  ["a generated file", generated, 150],
])(
  "any series of form edits to %s keeps every comment and untouched line",
  (_, files, numRuns) => {
    const property = fc.property(files, fc.array(action, { maxLength: 6 }), (source, actions) => {
      openDraft("flow", source, false);
      // A copy in which aliases share nothing.
      const model = cloned<Holder>(now().nodes);
      for (const [at, each] of actions.entries()) {
        const before = now().source;
        const paths = perform(model, each, `fresh${at}`);
        const after = now().source;
        expect(nodesIn(parse(after))).toEqual(model);
        expect(commentsOf(after), after).toEqual(commentsOf(source));
        expectInOrder(untouched(before, paths), after);
        if (source.includes("\r")) expect(after).not.toMatch(/(?<!\r)\n/);
        // No large number is rounded, even where it moved or was written out.
        for (const digits of after.match(/\d{16,}/g) ?? []) expect(source).toContain(digits);
      }
    });
    fc.assert(property, { seed: 13, numRuns });
  },
  60_000,
);

const FILE = `nodes:
    # ---- Sorting ----

    sort:   # Cheap.
        type: classify
        categories:
            # Most tickets.
            billing: Invoices   # And refunds.
            spam: Noise
        next:
            billing: draft # Quickly.
            spam: draft

    # ---- Replies ----
    draft:
        type: agent # Its own.
        instructions: >-
            You answer {outputs.sort.raw}
            tickets.
        uses:
            tools:
            # Reads.
            - find # By id.
    find: { type: tool, id: 1234567890123456789 }
    shape:
        type: output_format
        fields:
            # First.
            - {name: tags, type: arr, items: str, required: true} # Short.
            - name: mood # Of the customer.
              type: str
`;

test("a category, a tool and a field are renamed and added among their comments", () => {
  openDraft("flow", FILE, false);
  renameKey(CATALOG, "sort", ["categories"], "billing", "money");
  rewrite((document) => renameNode(document, "find", "look"));
  rewrite((document) => renameNode(document, "sort", "triage"));
  edit(addLink(now().nodes, { key: "uses", from: "draft", port: "tools", to: "shape" }));
  const fields = FIELDS.read(now().nodes.shape?.fields) ?? [];
  const renamed = fields.map((each) => (each.name === "mood" ? { ...each, name: "tone" } : each));
  writeSetting(CATALOG, "shape", ["fields"], FIELDS.write(renamed, undefined));
  expect(now().source).toBe(
    FILE.replaceAll("billing", "money")
      .replaceAll("find", "look")
      .replaceAll("sort", "triage")
      .replace("mood", "tone")
      .replace("# By id.\n", "# By id.\n            - shape\n"),
  );
});

test("a schema's property is renamed in its place, and the others stay as they are", () => {
  const properties = "      a: {type: string} # One.\n      b: {type: integer, enum: [1, 2]}\n";
  const source = `nodes:\n  t:\n   parameters:\n    type: object\n    properties:\n${properties}`;
  openDraft("flow", source, false);
  const schema = now().nodes.t?.parameters;
  const fields = JSON_SCHEMA.read(schema) ?? [];
  const renamed = fields.map((each) => (each.name === "a" ? { ...each, name: "c" } : each));
  writeSetting({}, "t", ["parameters"], JSON_SCHEMA.write(renamed, schema));
  expect(now().source).toBe(source.replace(" a:", " c:"));
});

test("the canvas's commands keep comments, but for those inside a deleted node", () => {
  openDraft("flow", FILE, false);
  moveNodes(CATALOG, new Map([["draft", { x: 80, y: 80 }]]), "");
  autoLayout();
  expect(now().source).toBe(FILE);
  pasteNodes(CATALOG, copyNodes(CATALOG, ["draft"]));
  autoLayout();
  const draft = FILE.slice(FILE.indexOf("\n    # ---- Replies"), FILE.indexOf("    find:"));
  expect(now().source).toBe(FILE + draft.replace("draft", "draft-2"));
  deleteSelection(CATALOG, ["sort", "draft-2"], []);
  autoLayout();
  const sort = FILE.slice(FILE.indexOf("    sort:"), FILE.indexOf("\n    # ---- Replies"));
  expect(now().source).toBe(`${FILE.replace(sort, "")}\n    # ---- Replies ----\n`);
});
