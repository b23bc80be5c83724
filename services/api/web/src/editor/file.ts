/** Reading and changing a workflow file in place, so that its comments and its order stay. */
import {
  type Document,
  isAlias,
  isCollection,
  isNode,
  isScalar,
  isMap as isYamlMap,
  type Node,
  parseDocument,
  Scalar,
  visit,
  type YAMLMap,
} from "yaml";
import { asWritten, keepingSpelling, respell } from "./spelling";
import { isMap, type Nodes, type WorkflowNode } from "./workflow";

export type Path = (string | number)[];
/** An `undefined` value removes the key. */
export type Change = [path: Path, value: unknown];

const BARE_PLACEHOLDER =
  /^(input|last_output_parsed|last_output|event|outputs|state|run|item|args)($|[.[]| *\?\?)/;
/** Text here, but a number to the server's reader. */
const NUMBER_THERE =
  /^[-+]?(0b[01_]+|0o[0-7]+|0x[\da-fA-F]+|[\d.][\w.+-]*_[\w.+-]*)$|^[-+]_[\d_]*$/;
const READING = { maxAliasCount: 10_000 };
export const WRITING = { customTags: keepingSpelling };

export function parse(source: string): Document {
  // Text keys, as the server reads them, and whole numbers that keep all their digits.
  const options = { ...WRITING, stringKeys: true, intAsBigInt: true, merge: true };
  const document = parseDocument(source, options);
  // Once edited, JSON is written as YAML.
  const isJson = isYamlMap(document.contents) && document.contents.flow;
  visit(document, (_, node) => {
    const placeholder = isYamlMap(node) && barePlaceholder(node);
    if (placeholder) return placeholder;
    if (isJson && isCollection(node)) node.flow = false;
    if (isJson && isScalar(node) && !NUMBER_THERE.test(String(node.value))) node.type = undefined;
  });
  return document;
}

/** To YAML, `{input}` without quotes is a map. The server reads it as text. */
function barePlaceholder(map: YAMLMap): Scalar | undefined {
  const [pair, other] = map.items;
  if (!map.flow || other || !isScalar(pair?.key) || pair.value !== null) return;
  if (pair.key.type !== Scalar.PLAIN || !BARE_PLACEHOLDER.test(String(pair.key.value))) return;
  return Object.assign(new Scalar(`{${pair.key.value}}`), { comment: map.comment });
}

export function print(document: Document): string {
  return document.toString({ lineWidth: 0, flowCollectionPadding: false });
}

/** Why a text cannot be edited as a workflow, if it cannot. */
export function faultIn(document: Document): string | undefined {
  try {
    if (!document.errors.length) document.toJS(READING);
    return document.errors[0]?.message.split(":\n")[0];
  } catch (error) {
    return (error as Error).message;
  }
}

export function nodesIn(document: Document, before: Nodes = {}): Nodes {
  const reviver = (_: unknown, value: unknown) => (typeof value === "bigint" ? +`${value}` : value);
  const listed: unknown = document.toJS({ ...READING, reviver })?.nodes;
  const entries = Object.entries(isMap(listed) ? listed : {}).map(([id, given]) => {
    const node = { ...(isMap(given) ? given : {}) } as WorkflowNode;
    node.type = String(node.type ?? "").toLowerCase();
    return [id, JSON.stringify(before[id]) === JSON.stringify(node) ? before[id] : node];
  });
  return Object.fromEntries(entries);
}

/** The file under another name. Nothing else in its text changes. */
export function withName(source: string, name: string): string {
  const document = parse(source);
  if (faultIn(document) || !isYamlMap(document.contents)) return source;
  const old = document.get("name", true);
  if (isScalar(old) && old.value === name) return source;
  if (isScalar(old) && old.range && old.value !== null && !old.type?.startsWith("BLOCK")) {
    const isPlain =
      old.type === Scalar.PLAIN && /^[a-z].*/.test(name) && parse(name).toJS() === name;
    const written = isPlain ? name : JSON.stringify(name);
    return source.slice(0, old.range[0]) + written + source.slice(old.range[1]);
  }
  apply(document, [[["name"], name]]);
  return print(document);
}

export function apply(document: Document, changes: Change[]) {
  const aliases: unknown[] = [];
  visit(document, { Alias: (_, alias) => void aliases.push(alias) });
  for (const [path, value] of changes) {
    if (aliases.length) detach(document, path);
    setIn(document, path, value);
  }
}

/** Writes out the aliases to and from what is at `path`, so that a change to it stays there. */
export function detach(document: Document, path: Path) {
  const copy = (node: Node) => document.createNode(asWritten(node, document), NO_ALIASES);
  const touched = new Set<unknown>();
  let node: unknown = document.contents;
  for (const key of path) {
    if (!isCollection(node)) break;
    touched.add(node);
    if (isYamlMap(node)) inherit(document, node, String(key));
    const child: unknown = node.get(key, true);
    if (isAlias(child)) node.set(key, copy(child));
    node = node.get(key, true);
  }
  if (isNode(node)) visit(node, (_, inner) => void touched.add(inner));
  visit(document, {
    Alias: (_, alias) =>
      touched.has(alias) || touched.has(alias.resolve(document)) ? copy(alias) : undefined,
  });
}

const NO_ALIASES = { aliasDuplicateObjects: false };

/** Replaces `<<` by the keys that it brings, if `key` is among them. */
function inherit(document: Document, map: YAMLMap, key: string) {
  const merge = map.items.find((pair) => isScalar(pair.key) && pair.key.source === "<<");
  if (!isNode(merge?.value)) return;
  const bases = [asWritten(merge.value, document)].flat();
  if (!bases.some((base) => isMap(base) && Object.hasOwn(base, key))) return;
  map.items.splice(map.items.indexOf(merge), 1);
  for (const [name, value] of bases.filter(isMap).flatMap(Object.entries)) {
    if (!map.has(name)) map.add(document.createPair(name, value, NO_ALIASES));
  }
}

function setIn(document: Document, path: Path, value: unknown) {
  if (value === undefined) {
    if (document.hasIn(path)) document.deleteIn(path);
    return;
  }
  for (let depth = 1; depth < path.length; depth++) {
    const above = path.slice(0, depth);
    const parent = document.getIn(above, true);
    // `uses:` with nothing after it is a null, which cannot take a key.
    if (isScalar(parent)) document.setIn(above, document.createNode({}));
    else if (isYamlMap(parent) && !parent.items.length) parent.flow = false;
  }
  const old = document.getIn(path, true);
  if (isYamlMap(old) && isMap(value) && !isNode(value)) {
    // Key by key, so that the comments among them stay.
    const kept = old.toJS(document, READING);
    for (const key of new Set([...Object.keys(kept), ...Object.keys(value)])) {
      setIn(document, [...path, key], Object.hasOwn(value, key) ? value[key] : undefined);
    }
  } else {
    document.setIn(path, written(document, path, value, old));
  }
}

function written(document: Document, path: Path, value: unknown, old: unknown): Node {
  const node = document.createNode(value, NO_ALIASES);
  respell(node, old);
  if (isNode(old)) Object.assign(node, { comment: old.comment, commentBefore: old.commentBefore });
  if (isScalar(node) && isScalar(old) && typeof value === "string" && value) node.type = old.type;
  if (isCollection(node) && isCollection(old) && old.items.length) node.flow = old.flow;
  visit(node, (_, inner, above) => {
    if (isScalar(inner) && typeof inner.value === "string" && NUMBER_THERE.test(inner.value)) {
      inner.type = Scalar.QUOTE_DOUBLE;
    }
    const pair = above.at(-1) as { key?: Scalar } | undefined;
    const key = inner === node ? path[2] : pair?.key?.value;
    if (isCollection(inner) && ["position", "next", "uses"].includes(String(key)))
      inner.flow = true;
  });
  return node;
}
