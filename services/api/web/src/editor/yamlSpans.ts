/** Records where each entry of a parsed file stands in its text. */
import {
  type CST,
  isCollection,
  isNode,
  isPair,
  type Node,
  type YAMLMap,
  type YAMLSeq,
} from "yaml";

export type Collection = YAMLMap | YAMLSeq;

/** A key with its value, or an item of a list, as it was parsed. */
export type Entry = {
  source: string;
  key?: Node;
  value?: Node;
  anchor?: string;
  column: number;
  /** The comments and blank lines over it. */
  above: string;
  start: number;
  /** Past its colon or its dash. */
  headEnd: number;
  /** Outside brackets, past its last line and the comments that are indented under it. */
  end: number;
};

export type Span = { entries: Entry[]; flow: boolean; start: number; end: number };

/** By pair, or by item of a list. */
export const entries = new WeakMap<object, Entry>();
export const spans = new WeakMap<object, Span>();

const INDICATORS = ["seq-item-ind", "map-value-ind"];
const OPENERS = ["seq-item-ind", "explicit-key-ind", "anchor", "tag"];

export const rangeOf = (node: Node) => node.range ?? [0, 0, 0];
export const lineStart = (text: string, at: number) => at && text.lastIndexOf("\n", at - 1) + 1;
export const lineEnd = (text: string, at: number) => text.indexOf("\n", at - 1) + 1 || text.length;

/** Records the entries of a node that was parsed with its source tokens. Gives where it ends. */
export function recordSpans(node: unknown, source: string, floor = 0): number {
  if (!isNode(node)) return floor;
  const [from, to] = rangeOf(node);
  if (!isCollection(node) || !node.srcToken) return Math.max(floor, to);
  const flow = node.srcToken.type === "flow-collection";
  const tokens = (node.srcToken as { items: CST.CollectionItem[] }).items.filter(
    (item) => item.key || item.sep || item.value || item.start.some(isOpener),
  );
  let end = floor;
  const measured = node.items.map((item, at) => {
    const [key, value] = (isPair(item) ? [item.key, item.value] : [undefined, item]) as Node[];
    const { start: before = [], sep = [] } = tokens[at] ?? {};
    const start = before.find(isOpener)?.offset ?? rangeOf((key ?? value) as Node)[0];
    const mark = (key ? sep : before).find((token) => INDICATORS.includes(token.type));
    const headEnd = mark ? mark.offset + 1 : key ? rangeOf(key)[1] : start;
    const column = start - lineStart(source, start);
    const above = flow ? "" : linesAbove(source, start, end);
    end = recordSpans(value, source, headEnd);
    if (!flow) end = pastIndentedComments(source, lineEnd(source, end), column);
    const entry = { source, key, value, anchor: value?.anchor, column, above, start, headEnd, end };
    entries.set(item as object, entry);
    return entry;
  });
  const [first] = measured;
  const span =
    flow || !first
      ? { start: from, end: to }
      : { start: Math.max(floor, first.start - first.column - first.above.length), end };
  spans.set(node, { entries: measured, flow, ...span });
  return span.end;
}

const isOpener = (token: CST.SourceToken) => OPENERS.includes(token.type);

function linesAbove(source: string, at: number, floor: number): string {
  const end = lineStart(source, at);
  let start = end;
  while (start > floor) {
    const previous = lineStart(source, start - 1);
    if (previous < floor || !/^\s*(#|$)/.test(source.slice(previous, start))) break;
    start = previous;
  }
  return source.slice(start, end);
}

function pastIndentedComments(source: string, end: number, column: number): number {
  const comments = new RegExp(`(?:(?:[ \\t\\r]*\\n)* {${column + 1},}#.*\\r?\\n)*`, "y");
  comments.lastIndex = end;
  return end + (comments.exec(source)?.[0].length ?? 0);
}
