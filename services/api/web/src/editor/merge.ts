/** A three-way merge of texts, by lines. */
import { diffArrays } from "diff";

/** The lines that replace those of the base from `from` up to `to`. */
type Hunk = { from: number; to: number; lines: string[] };

function hunksOf(base: string[], text: string): Hunk[] {
  const hunks: Hunk[] = [];
  let at = 0;
  for (const { added, removed, value } of diffArrays(base, text.split("\n"))) {
    const from = at;
    if (!added) at += value.length;
    if (!added && !removed) continue;
    const hunk = hunks.at(-1)?.to === from ? (hunks.pop() as Hunk) : { from, lines: [] };
    hunks.push({ from: hunk.from, to: at, lines: added ? [...hunk.lines, ...value] : hunk.lines });
  }
  return hunks;
}

/** `base` with the changes of both texts, or undefined if they change the same lines. */
export function merge(base: string, mine: string, theirs: string): string | undefined {
  if (base === theirs) return mine;
  const lines = base.split("\n");
  const hunks = [...hunksOf(lines, mine), ...hunksOf(lines, theirs)];
  const distinct = new Map(hunks.map((hunk) => [JSON.stringify(hunk), hunk]));
  let later: Hunk | undefined;
  for (const hunk of [...distinct.values()].sort((a, b) => b.from - a.from || b.to - a.to)) {
    if (later && (hunk.to > later.from || hunk.from === later.to)) return undefined;
    lines.splice(hunk.from, hunk.to - hunk.from, ...hunk.lines);
    later = hunk;
  }
  return lines.join("\n");
}
