/** Keeps numbers as they were written: `0612345678` may be a phone number that wants quotes. */
import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  type Node,
  Scalar,
  type ScalarTag,
  type Tags,
  visit,
} from "yaml";
import { ExactNumber } from "../api/json";

/** For a document's `customTags`. A number that has a `source` is printed as that. */
function numberTags(tags: Tags): Tags {
  return tags.map((tag) => {
    if (typeof tag === "string" || !/:(int|float)$/.test(tag.tag)) return tag;
    const usual = tag as Required<ScalarTag>;
    const stringify: typeof usual.stringify = (node, ...rest) =>
      node.source ?? usual.stringify(node, ...rest);
    return { ...usual, stringify };
  });
}

export const WRITE_OPTIONS = { customTags: numberTags };

export function isNumber(node: unknown): node is Scalar<number | bigint> {
  return isScalar(node) && ["number", "bigint"].includes(typeof node.value);
}

/** A node as plain values, but for its numbers, which stay nodes that know their spelling. */
export function toRawValue(node: unknown, document: Document): unknown {
  if (isAlias(node)) return toRawValue(node.resolve(document), document);
  if (isNumber(node)) return Object.assign(new Scalar(node.value), { source: node.source });
  if (isSeq(node)) return node.items.map((item) => toRawValue(item, document));
  if (!isMap(node)) return isScalar(node) ? node.value : node;
  const entries = new Map<string, unknown>();
  for (const { key, value } of node.items) {
    const given = toRawValue(value, document);
    const isMerge = isScalar(key) && key.source === "<<" && key.type === Scalar.PLAIN;
    if (!isMerge) entries.set(String(key), given);
    for (const [name, item] of isMerge ? [given].flat().flatMap((each) => entriesOf(each)) : []) {
      if (!entries.has(name)) entries.set(name, item);
    }
  }
  return Object.fromEntries(entries);
}

const entriesOf = (value: unknown) => Object.entries(value ?? {});

/** Whether `value` equals `written`, which comes from `toRawValue`. */
export function isSame(written: unknown, value: unknown): boolean {
  if (isNumber(written)) {
    if (isNumber(value)) {
      return value.source ? written.source === value.source : isSame(written, value.value);
    }
    const isNumeric = ["number", "bigint"].includes(typeof value) || value instanceof ExactNumber;
    return isNumeric && `${written.value}` === `${value}`;
  }
  if (!written || !value || typeof written !== "object" || typeof value !== "object") {
    return written === value;
  }
  if (value instanceof ExactNumber) return false;
  if (isNode(value) || Array.isArray(written) !== Array.isArray(value)) return false;
  const given = new Map(entriesOf(value).filter(([, item]) => item !== undefined));
  const held = entriesOf(written);
  return held.length === given.size && held.every(([key, item]) => isSame(item, given.get(key)));
}

/** A replacer for `createNode`, which would otherwise write an exact number as a map. */
export function keepDigits(_: unknown, value: unknown): unknown {
  if (!(value instanceof ExactNumber)) return value;
  if (/^-?\d+$/.test(value.digits)) return BigInt(value.digits);
  return Object.assign(new Scalar(Number(value.digits)), { source: value.digits });
}

/** Gives the plain numbers of a rewritten value the spelling that they had. */
export function restoreNumberFormat(node: Node, old: unknown) {
  const earlier = new Map<string, Scalar[]>();
  if (!isNode(old)) return;
  visit(old, (_, each) => {
    if (!isNumber(each)) return;
    const same = earlier.get(`${each.value}`) ?? [];
    same.push(each);
    earlier.set(`${each.value}`, same);
  });
  visit(node, (_, each) => {
    if (!isNumber(each) || each.source !== undefined) return;
    const was = earlier.get(`${each.value}`)?.shift();
    if (was) Object.assign(each, { value: was.value, source: was.source });
  });
}

/** The comments that are probably the rest of a text, as in `Your order #42`. */
export function truncatedTexts(document: Document): string[] {
  const cuts: string[] = [];
  visit(document, (_, node) => {
    const isPlain = isScalar(node) && node.type === Scalar.PLAIN;
    if (isPlain && /^[\p{L}\p{N}{]/u.test(node.comment ?? "")) cuts.push(`#${node.comment}`);
  });
  return cuts;
}

export function truncatedText(document: Document): string | undefined {
  return truncatedTexts(document)[0];
}
