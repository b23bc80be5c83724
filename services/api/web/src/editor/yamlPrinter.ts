/**
 * Prints an edited file by copying the text of all that did not change, which the `yaml` library
 * would write afresh. Every comment stays, except those inside a deleted node.
 */
import {
  CST,
  Document,
  isCollection,
  isMap,
  isPair,
  isScalar,
  Lexer,
  type Node,
  parseDocument,
  Scalar,
  YAMLSeq,
} from "yaml";
import { WRITE_OPTIONS } from "./yamlNumbers";
import { type Collection, type Entry, entries, lineEnd, rangeOf, spans } from "./yamlSpans";

const INDENT = 2;
const STYLE = {
  lineWidth: 0,
  flowCollectionPadding: false,
  doubleQuotedMinMultiLineLength: Number.POSITIVE_INFINITY,
};

export function printMap(root: Collection): string {
  const span = spans.get(root);
  const first = span?.entries[0];
  if (!span || !first) return printBlock(root, 0, "");
  const { source, column } = first;
  return source.slice(0, span.start) + printBlock(root, column, "") + source.slice(span.end);
}

/**
 * True if a text ends in a blank line. As a block, such a text would take in the blank lines that
 * follow it in the file.
 */
export function endsInBlankLine(value: unknown): boolean {
  return typeof value === "string" && /(^|\n)[ \t]*\n[ \t]*$/.test(value);
}

function commentsIn(text: string): string[] {
  const tokens = text.includes("#") ? [...new Lexer().lex(text)] : [];
  return tokens.filter((token, at) => token[0] === "#" && tokens[at - 1] !== CST.SCALAR);
}

const spaces = (count: number) => " ".repeat(count);
const asLines = (comments: string[], column: number) =>
  comments.map((comment) => `${spaces(column)}${comment}\n`).join("");
const textOf = ({ source, column, start, end }: Entry) => spaces(column) + source.slice(start, end);
const isBlock = (node: unknown): node is Collection =>
  isCollection(node) && !node.flow && node.items.length > 0;
const isBlockText = (node: unknown) => isScalar(node) && Boolean(node.type?.startsWith("BLOCK"));
const itemValue = (item: unknown) => (isPair(item) ? item.value : item);

function reindent(text: string, by: number): string {
  if (by >= 0) return text.replace(/^(?=.)/gm, spaces(by));
  return text.replace(new RegExp(`^ {1,${-by}}`, "gm"), "");
}

/**
 * Pairs each item with its original entry. A replaced item of a list takes the one at its index.
 */
function matchEntries(node: Collection) {
  const old = spans.get(node)?.entries ?? [];
  const own = node.items.map((item) => entries.get(item as object));
  const free = new Set(old);
  for (const entry of own) free.delete(entry as Entry);
  const items = node.items.map((item, at) => {
    const takes = !own[at] && !isMap(node) && free.delete(old[at] as Entry);
    return { item, entry: takes ? old[at] : own[at] };
  });
  // The removed entries, by the entry that stays after them. `undefined` stands for the end.
  const removed = new Map<Entry | undefined, Entry[]>([[undefined, []]]);
  let following = removed.get(undefined) as Entry[];
  for (const entry of old.toReversed()) {
    if (free.has(entry)) following.unshift(entry);
    else {
      following = [];
      removed.set(entry, following);
    }
  }
  return { items, removedBefore: (entry?: Entry) => removed.get(entry) ?? [] };
}

/** Prints a collection as whole lines. `path` is the keys that lead here, each after a slash. */
function printBlock(node: Collection, column: number, path: string): string {
  const { items, removedBefore } = matchEntries(node);
  const remains = (next?: Entry) =>
    removedBefore(next)
      .map(
        (gone) => gone.above + asLines(path === "/nodes" ? [] : commentsIn(textOf(gone)), column),
      )
      .filter((text) => text.trim())
      .join("");
  const lines = items.map(({ item, entry }) => {
    const inner = `${path}/${isPair(item) ? item.key : ""}`;
    if (!entry) {
      const head = spaces(column) + (isPair(item) ? `${printInline(item.key)}:` : "-");
      return withValue(head, itemValue(item), column, "\n", inner);
    }
    const text = reprintEntry(item, entry, inner);
    const lost =
      inner === "/nodes" && isBlock(itemValue(item)) ? [] : missingComments(textOf(entry), text);
    const whole = entry.above + asLines(lost, entry.column) + text;
    return remains(entry) + reindent(whole, column - entry.column);
  });
  return lines.join("") + remains();
}

/** The comments of a text that its replacement lacks. */
function missingComments(before: string, after: string): string[] {
  if (before === after) return [];
  const kept = commentsIn(after);
  return commentsIn(before).filter((each) => {
    const at = kept.indexOf(each);
    if (at >= 0) kept.splice(at, 1);
    return at < 0;
  });
}

function headOf(item: unknown, { source, key, start, headEnd }: Entry): string {
  if (!isPair(item) || !key || item.key === key) return source.slice(start, headEnd);
  const [from, to] = rangeOf(key);
  return source.slice(start, from) + printInline(item.key, true) + source.slice(to, headEnd);
}

/** What stands between an entry's head and its value, less an anchor that was taken off. */
function leadOf({ source, headEnd, anchor, value }: Entry, to: number): string {
  const lead = source.slice(headEnd, to);
  return anchor && !value?.anchor ? lead.replace(` &${anchor}`, "") : lead;
}

function reprintEntry(item: unknown, entry: Entry, path: string): string {
  const { source, column, headEnd, end, value: old } = entry;
  const [head, value] = [spaces(column) + headOf(item, entry), itemValue(item)];
  if (!old) return value ? withValue(head, value, column, "\n", path) : textOf(entry);
  const span = spans.get(old);
  const [from, to] = rangeOf(old);
  const first = span?.flow ? undefined : span?.entries[0];
  if (span && first && value === old && isBlock(value)) {
    const body = printBlock(value, first.column, path) + source.slice(span.end, end);
    const isOnHeadLine = first.start < lineEnd(source, headEnd);
    return isOnHeadLine ? afterDash(head, body) : head + leadOf(entry, span.start) + body;
  }
  const inPlace = (text: string) => head + leadOf(entry, from) + text + source.slice(to, end);
  const staysEmpty = span && !span.entries.length && !(old as Collection).items.length;
  if (value === old && (!span || staysEmpty)) return inPlace(source.slice(from, to));
  if (value === old && span?.flow && !isBlock(value)) return inPlace(printInline(value));
  const amended = patchMultilineText(old, value, entry);
  if (amended) return inPlace(amended);
  const isBelow = first || isBlockText(old) || from === to;
  const isOneLine = !isBlock(value) && !printScalar(value).includes("\n");
  if (!isBelow && isOneLine && !old.tag) return inPlace(printInline(value, false));
  const line = source.slice(isBelow ? headEnd : to, lineEnd(source, isBelow ? headEnd : to));
  const comment = /^[ \t]*([|>&!]\S*)?([ \t]+#.*)/.exec(line)?.[2] ?? "";
  const indent = isBlockText(old) ? /\n( +)\S/.exec(source.slice(from, to))?.[1]?.length : 0;
  return withValue(head, value, column, `${comment}\n`, path, indent ? indent - column : INDENT);
}

/** An entry whose value is written afresh. `rest` ends its first line. */
function withValue(
  head: string,
  value: unknown,
  column: number,
  rest: string,
  path: string,
  step = INDENT,
): string {
  if (isBlock(value)) {
    const body = printBlock(value, column + INDENT, path);
    return head.trim() === "-" && rest === "\n" ? afterDash(head, body) : head + rest + body;
  }
  const [first, ...lines] = (
    isCollection(value) ? printInline(value) : printScalar(value, step)
  ).split("\n");
  return `${head} ${first}${rest}${reindent(lines.map((line) => `${line}\n`).join(""), column)}`;
}

/** Puts a block's first entry on the line of a dash, and the comments before it over that line. */
function afterDash(head: string, body: string): string {
  const at = body.search(/^ *[^\s#]/m);
  const above = body.slice(0, at).replace(/^ +/gm, spaces(head.length - 1));
  return above + head + body.slice(at + head.length);
}

/** A text of several lines with only its changed part replaced, so that it is not wrapped anew. */
function patchMultilineText(old: Node, value: unknown, { source, column, headEnd, end }: Entry) {
  const [from, to] = rangeOf(old);
  const text = source.slice(from, to);
  const [before, after] = [old, value].map((node) => isScalar(node) && node.value);
  if (typeof before !== "string" || typeof after !== "string" || !text.includes("\n")) return;
  const most = Math.min(before.length, after.length);
  let [same, sameEnd] = [0, 0];
  while (same < most && before[same] === after[same]) same++;
  while (same + sameEnd < most && before.at(-1 - sameEnd) === after.at(-1 - sameEnd)) sameEnd++;
  // Folding changes only white space, so the other characters tell a place in the file.
  const body = isBlockText(old) ? text.indexOf("\n") : Number(/^["']/.test(text));
  const marks = [...text.slice(body).matchAll(/\S/g)].map((mark) => body + mark.index);
  const placeOf = (at: number) => {
    const count = before.slice(0, at).replace(/\s/g, "").length;
    const follows = count === 0 || /\s\S/.test(before.slice(at - 1, at + 1));
    return follows ? marks[count] : (marks[count - 1] ?? 0) + 1;
  };
  const part = after.slice(same, after.length - sameEnd);
  const amended =
    text.slice(0, placeOf(same)) + part + text.slice(placeOf(before.length - sameEnd));
  const probe = parseDocument(
    `${spaces(column)}k:${source.slice(headEnd, from)}${amended}${source.slice(to, end)}`,
  );
  return !probe.errors.length && probe.get("k") === after ? amended : undefined;
}

/** Prints a value that has no line of its own. A list or a map goes in brackets. */
function printInline(node: unknown, inBrackets = true): string {
  if (!isCollection(node)) {
    if (!inBrackets) return printScalar(node);
    const list = Object.assign(new YAMLSeq(), { flow: true, items: [withoutComments(node, true)] });
    return new Document(list, WRITE_OPTIONS).toString(STYLE).trim().slice(1, -1);
  }
  const span = spans.get(node);
  const [first, last] = [span?.entries[0], span?.entries.at(-1)];
  if (!span?.flow || !first || !last || !node.items.length) {
    const items = node.items.map((item) => printInlineEntry(item)).join(", ");
    return isMap(node) ? `{${items}}` : `[${items}]`;
  }
  const { source } = first;
  const gapAfter = (entry: Entry) => {
    const next = span.entries[span.entries.indexOf(entry) + 1];
    return gapIn(source.slice(entry.end, next?.start ?? span.end - 1));
  };
  const opening = gapIn(source.slice(span.start + 1, first.start));
  const closing = gapAfter(last);
  const spacing = first === last ? opening.space : gapAfter(first).space;
  const usual = spacing.includes("\n") ? spacing : " ";
  const newLine = usual === " " ? `\n${spaces(first.column)}` : usual;
  const { items, removedBefore } = matchEntries(node);
  /** `gap`, the comments of the entries removed before `next`, and the space up to it. */
  const between = (gap: string, space: string, next?: Entry | false) => {
    const gone = next === false ? [] : removedBefore(next);
    const comments = gone.flatMap((each) => commentsIn(gapAfter(each).text));
    const text = [gap, ...comments].join(newLine);
    return text + (/#.*$/.test(text) && !space.includes("\n") ? newLine : space);
  };
  const texts = items.map(({ item, entry }, at) => {
    const next = items[at + 1];
    const gap = entry ? gapAfter(entry) : gapIn("");
    const needsComma = Boolean(next) || closing.hasComma;
    let text = needsComma && !gap.hasComma ? `,${gap.text}` : gap.text;
    if (!needsComma) text = text.replace(/^\s*,/, "");
    const space = next ? (entry && entry !== last ? gap.space : usual) : closing.space;
    return printInlineEntry(item, entry) + between(text, space, next && (next.entry ?? false));
  });
  const start = between(opening.text, opening.space, items[0]?.entry ?? false);
  return source[span.start] + start + texts.join("") + source[span.end - 1];
}

function gapIn(gap: string) {
  const text = gap.replace(/(?<!#.*)\s+$|\r?\n\s*$/, "");
  return { text, space: gap.slice(text.length), hasComma: /^[^#\n]*,/m.test(gap) };
}

function printInlineEntry(item: unknown, entry?: Entry): string {
  const value = itemValue(item);
  const [from, to] = entry?.value ? rangeOf(entry.value) : [0, 0];
  if (entry && value === entry.value && !spans.get(value as Node)?.entries.length) {
    const isUnchanged = !isCollection(value) || !spans.has(value) || !value.items.length;
    if (isUnchanged) return headOf(item, entry) + leadOf(entry, entry.end);
  }
  if (entry && from < to && !entry.value?.tag) {
    return headOf(item, entry) + leadOf(entry, from) + printInline(value);
  }
  return (isPair(item) ? `${printInline(item.key)}: ` : "") + printInline(value);
}

/** A scalar as a map's value at the margin. Any lines after its first are indented by `step`. */
function printScalar(node: unknown, step = INDENT): string {
  if (isCollection(node)) return "";
  const k = withoutComments(node, false);
  // Before a text that starts with a space, the library declares the usual indentation.
  const indent = /^\s/.test(String(k.value)) ? INDENT : step;
  return new Document({ k }, WRITE_OPTIONS).toString({ ...STYLE, indent }).slice("k: ".length, -1);
}

/** A node without its comments, which are copied from the text. */
function withoutComments(node: unknown, inBrackets: boolean): Scalar {
  const { value, source, type } = isScalar(node) ? node : new Scalar(node);
  const copy = Object.assign(new Scalar(value), { type, source: source || undefined });
  const hasLines = typeof value === "string" && value.includes("\n");
  const needsQuotes = inBrackets ? hasLines || isBlockText(copy) : endsInBlankLine(value);
  if (needsQuotes) copy.type = Scalar.QUOTE_DOUBLE;
  else if (hasLines && !isBlockText(copy) && type !== Scalar.QUOTE_DOUBLE) copy.type = undefined;
  return copy;
}
