/** Parses and edits a workflow file in place, so that its comments and its order stay. */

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
  type YAMLSeq,
} from "yaml";
import { ExactNumber, isRecord } from "../api/json";
import type { Nodes, WorkflowNode } from "./workflow";
import { aliasErrorMessage, syntaxErrorMessage } from "./yamlErrors";
import { isSame, keepDigits, restoreNumberFormat, toRawValue, WRITE_OPTIONS } from "./yamlNumbers";
import { endsInBlankLine, printMap } from "./yamlPrinter";
import { recordSpans } from "./yamlSpans";

export type Path = (string | number)[];
/** A new value at a path. An `undefined` value removes the key. */
export type Change = [path: Path, value: unknown];

const BARE_PLACEHOLDER =
  /^(input|last_output_parsed|last_output|event|outputs|state|run|item|args)($|[.[]| *\?\?)/;
/** Matches what this parser reads as text but the server's reads as a number. */
const SERVER_NUMBER =
  /^[-+]?(0b[01_]+|0o[0-7]+|0x[\da-fA-F]+|[\d.][\w.+-]*_[\w.+-]*)$|^[-+]_[\d_]*$/;
const IN_BRACKETS = ["position", "next", "uses"];
const READ_OPTIONS = { maxAliasCount: 10_000 };
/** The text that each document was parsed from. */
const sources = new WeakMap<Document, string>();

export function parse(source: string): Document {
  // Text keys, as the server reads them, and whole numbers that keep all their digits.
  const options = { ...WRITE_OPTIONS, stringKeys: true, intAsBigInt: true, merge: true };
  const document = parseDocument(source, { ...options, keepSourceTokens: true });
  // Once edited, JSON is written as YAML.
  const isJson = isYamlMap(document.contents) && document.contents.flow;
  visit(document, (_, node) => {
    const placeholder = isYamlMap(node) && barePlaceholder(node);
    if (placeholder) return placeholder;
    if (isJson && isCollection(node)) node.flow = false;
    if (isJson && isScalar(node) && !SERVER_NUMBER.test(String(node.value))) node.type = undefined;
  });
  sources.set(document, source);
  if (!isJson && !document.errors.length) {
    recordSpans(document.contents, source.endsWith("\n") ? source : `${source}\n`);
  }
  return document;
}

/**
 * Recognises an unquoted placeholder. To YAML, `{input}` without quotes is a map. The server reads
 * it as text.
 */
function barePlaceholder(map: YAMLMap): Scalar | undefined {
  const [pair, other] = map.items;
  if (!map.flow || other || !isScalar(pair?.key) || pair.value !== null) return;
  if (pair.key.type !== Scalar.PLAIN || !BARE_PLACEHOLDER.test(String(pair.key.value))) return;
  return Object.assign(new Scalar(`{${pair.key.value}}`), {
    comment: map.comment,
    range: map.range,
  });
}

/** The document's text, in which all that was not changed is as it was written. */
export function print(document: Document): string {
  const source = sources.get(document) ?? "";
  const { contents } = document;
  const ending = source.includes("\r\n") ? "\r\n" : "\n";
  const isMixed = ending !== "\n" && /(?<!\r)\n/.test(source);
  const ended = (text: string) => (isMixed ? text : text.replace(/\r?\n/g, ending));
  if (isYamlMap(contents) && !contents.flow && !contents.srcToken?.type.startsWith("flow")) {
    const text = ended(printMap(contents));
    const texts = /[^\n]$/.test(source) ? [text.replace(/\r?\n$/, ""), text] : [text];
    const meant = toRawValue(contents, document);
    const faithful = texts.find((each) => {
      const read = parse(each);
      return !sourceError(read) && isSame(toRawValue(read.contents, read), meant);
    });
    if (faithful) return faithful;
  }
  // JSON, or syntax so rare that copying it would change its meaning.
  return ended(document.toString({ lineWidth: 0, flowCollectionPadding: false }));
}

/** Why a text cannot be edited as a workflow, if it cannot. */
export function sourceError(document: Document): string | undefined {
  if (document.errors[0]) return syntaxErrorMessage(document.errors[0]);
  try {
    document.toJS(READ_OPTIONS);
  } catch {
    return aliasErrorMessage();
  }
}

/** Numbers as the app's JSON has them: exact where JavaScript would round. */
function reviver(_: unknown, value: unknown): unknown {
  if (typeof value !== "bigint") return value;
  return Number.isSafeInteger(Number(value)) ? Number(value) : new ExactNumber(`${value}`);
}

export function nodesIn(document: Document, before: Nodes = {}): Nodes {
  const listed: unknown = document.toJS({ ...READ_OPTIONS, reviver })?.nodes;
  const entries = Object.entries(isRecord(listed) ? listed : {}).map(([id, given]) => {
    const node = { ...(isRecord(given) ? given : {}) } as WorkflowNode;
    node.type = String(node.type ?? "").toLowerCase();
    return [id, JSON.stringify(before[id]) === JSON.stringify(node) ? before[id] : node];
  });
  return Object.fromEntries(entries);
}

/** The file under another name. Nothing else in its text changes. */
export function withName(source: string, name: string): string {
  const document = parse(source);
  if (sourceError(document) || !isYamlMap(document.contents)) return source;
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
  let shares = false;
  visit(document, (_, node) => {
    shares ||= isAlias(node) || (isScalar(node) && node.source === "<<");
  });
  const unshare = (path: Path) => shares && detach(document, path);
  for (const [path, value] of changes) setIn({ document, unshare }, path, value);
}

/** Gives a key of the map at `path` another name, in its place. */
export function renameIn(document: Document, path: Path, from: string, to: string) {
  detach(document, [...path, from], false);
  const map = document.getIn(path, true);
  const pair = isYamlMap(map) ? map.items.find((each) => String(each.key) === from) : undefined;
  if (!pair) return;
  const { comment, commentBefore, spaceBefore } = pair.key as Scalar;
  const type = SERVER_NUMBER.test(to) ? Scalar.QUOTE_DOUBLE : undefined;
  pair.key = Object.assign(new Scalar(to), { comment, commentBefore, spaceBefore, type });
}

/** What is at `path`, through aliases and merges, with its numbers as they are spelled. */
function rawValueIn(document: Document, path: Path): unknown {
  let [node, depth]: [unknown, number] = [document.contents, 0];
  while (depth < path.length && isCollection(node) && node.has(path[depth])) {
    node = node.get(path[depth++], true);
  }
  const inside = (value: unknown, key: Path[number]) =>
    isNode(value) ? undefined : new Map(Object.entries(value ?? {})).get(String(key));
  return path.slice(depth).reduce(inside, toRawValue(node, document));
}

/**
 * Writes out the aliases to and from what is at `path`, so that a change to it stays there.
 * Unless `whole`, only those of what holds it.
 */
export function detach(document: Document, path: Path, whole = true) {
  const copy = (node: Node) => document.createNode(toRawValue(node, document), NO_ALIASES);
  const touched = new Set<unknown>();
  let node: unknown = document.contents;
  for (const [at, key] of path.entries()) {
    if (!isCollection(node)) break;
    touched.add(node);
    if (isYamlMap(node)) expandMergeKey(document, node, String(key));
    if (!whole && at === path.length - 1) break;
    const child: unknown = node.get(key, true);
    if (isAlias(child)) node.set(key, copy(child));
    node = node.get(key, true);
  }
  if (whole && isNode(node)) visit(node, (_, inner) => void touched.add(inner));
  visit(document, {
    Alias: (_, alias) =>
      touched.has(alias) || touched.has(alias.resolve(document)) ? copy(alias) : undefined,
  });
}

const NO_ALIASES = { aliasDuplicateObjects: false };

/** Replaces `<<` by the keys that it brings, if `key` is among them. */
function expandMergeKey(document: Document, map: YAMLMap, key: string) {
  const merge = map.items.find((pair) => isScalar(pair.key) && pair.key.source === "<<");
  if (!isNode(merge?.value)) return;
  const bases = [toRawValue(merge.value, document)].flat();
  if (!bases.some((base) => isRecord(base) && Object.hasOwn(base, key))) return;
  map.items.splice(map.items.indexOf(merge), 1);
  for (const [name, value] of bases.filter(isRecord).flatMap(Object.entries)) {
    if (!map.has(name)) map.add(document.createPair(name, value, NO_ALIASES));
  }
}

type EditContext = { document: Document; unshare: (path: Path) => void };

/** Changes only the entries that differ, so that the others keep their text and their comments. */
function setIn(editing: EditContext, path: Path, value: unknown) {
  const { document, unshare } = editing;
  const before = rawValueIn(document, path);
  if (isSame(before, value)) return;
  const isPlainMap = (each: unknown): each is Record<string, unknown> =>
    isRecord(each) && !isNode(each);
  if (isPlainMap(before) && isPlainMap(value)) return setKeys(editing, path, before, value);
  if (Array.isArray(before) && Array.isArray(value)) return setItems(editing, path, before, value);
  unshare(path);
  if (value === undefined) {
    if (document.hasIn(path)) document.deleteIn(path);
    return;
  }
  for (let depth = 1; depth < path.length; depth++) {
    const above = path.slice(0, depth);
    const parent = document.getIn(above, true);
    // `uses:` with nothing after it is a null, which cannot take a key.
    if (!isCollection(parent)) document.setIn(above, document.createNode({}));
    else if (isYamlMap(parent) && !parent.items.length) parent.flow = false;
  }
  document.setIn(path, createYamlNode(document, path, value, document.getIn(path, true)));
}

type Keyed = Record<string, unknown>;

function setKeys(editing: EditContext, path: Path, before: Keyed, value: Keyed) {
  const given = new Map(Object.entries(value).filter(([, item]) => item !== undefined));
  const gone = Object.keys(before).filter((key) => !given.has(key));
  const come = [...given.keys()].filter((key) => !Object.hasOwn(before, key));
  // One key in place of another is a new name.
  if (gone.length === 1 && come.length === 1) {
    renameIn(editing.document, path, gone.pop() as string, come[0] as string);
  }
  for (const [key, item] of given) setIn(editing, [...path, key], item);
  for (const key of gone) setIn(editing, [...path, key], undefined);
}

function setItems(editing: EditContext, path: Path, before: unknown[], value: unknown[]) {
  const { document, unshare } = editing;
  const origins = originsOf(before, value);
  unshare([...path, before.length]);
  const staying = origins.filter((origin) => origin !== undefined);
  const ordered = staying.toSorted((one, other) => one - other);
  for (const at of before.keys()) {
    // An alias must not come before its anchor, nor outlive it.
    if (!staying.includes(at) || staying.indexOf(at) !== ordered.indexOf(at))
      unshare([...path, at]);
  }
  const list = document.getIn(path, true) as YAMLSeq;
  const old = list.items;
  if (!old.length && !IN_BRACKETS.includes(String(path[2]))) list.flow = false;
  list.items = origins.map((origin, at) => {
    if (origin !== undefined) return old[origin];
    const [item, last] = [
      createYamlNode(document, [...path, at], value[at], undefined),
      old.at(-1),
    ];
    if (isCollection(item) && isCollection(last) && last.items.length) item.flow = last.flow;
    return item;
  });
  for (const [at, item] of value.entries()) setIn(editing, [...path, at], item);
}

/** The index that each item had: that of an equal item, or else of one that is left over. */
function originsOf(before: unknown[], value: unknown[]): (number | undefined)[] {
  const origins: (number | undefined)[] = value.map(() => undefined);
  const free = new Set(before.keys());
  const rules = [
    (from: number, to: number) =>
      from === to && before.length <= value.length && isSame(before[from], value[to]),
    (from: number, to: number) => isSame(before[from], value[to]),
    () => true,
  ];
  for (const fits of rules) {
    for (const to of value.keys()) {
      origins[to] ??= [...free].find((from) => fits(from, to));
      free.delete(origins[to] as number);
    }
  }
  return origins;
}

function createYamlNode(document: Document, path: Path, value: unknown, old: unknown): Node {
  const node = document.createNode(value, keepDigits, NO_ALIASES);
  restoreNumberFormat(node, old);
  if (isNode(old)) Object.assign(node, { comment: old.comment, commentBefore: old.commentBefore });
  const keepsStyle = isScalar(old) && !endsInBlankLine(old.value);
  if (isScalar(node) && keepsStyle && typeof value === "string" && value) node.type = old.type;
  if (isCollection(node) && isCollection(old) && old.items.length) node.flow = old.flow;
  visit(node, (_, inner, above) => {
    if (isScalar(inner) && typeof inner.value === "string" && SERVER_NUMBER.test(inner.value)) {
      inner.type = Scalar.QUOTE_DOUBLE;
    }
    const pair = above.at(-1) as { key?: Scalar } | undefined;
    const key = inner === node ? path[2] : pair?.key?.value;
    if (isCollection(inner) && IN_BRACKETS.includes(String(key))) inner.flow = true;
  });
  return node;
}
