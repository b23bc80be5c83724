/** What a form does to the draft. */
import { isRecord } from "../../api/json";
import type { Catalog } from "../blocks";
import { add, change, erase } from "../canvas/commands";
import { edit, nodesIn, type Path, rewrite, useDraft, writtenAt } from "../draft";
import { apply, renameIn } from "../file";
import { type Link, link, own, portsOf, targetsOf, unlink } from "../links";
import { usersOf } from "./placeholders";

type File = Parameters<typeof apply>[0];

/** A port that a change renames keeps its links, and one that it removes loses them. */
function withPorts(catalog: Catalog, id: string, edited: (file: File) => void) {
  const old = own(useDraft.getState().nodes, id);
  if (!old) return;
  rewrite((file) => {
    edited(file);
    if (!old.next) return;
    const nodes = nodesIn(file);
    const block = own(catalog, old.type);
    const [before, after] = [portsOf(old, block), portsOf(own(nodes, id) ?? old, block)];
    const gone = before.filter((port) => !after.includes(port));
    const come = after.filter((port) => !before.includes(port));
    const isRename = gone.length === 1 && come.length === 1;
    if (isRename && isRecord(old.next) && !Object.hasOwn(old.next, come[0] as string)) {
      return renameIn(file, ["nodes", id, "next"], gone[0] as string, come[0] as string);
    }
    const links = gone.flatMap((port) => {
      const outlet = { key: "next", from: id, port } as const;
      return targetsOf(nodes, outlet).map((to): Link => ({ ...outlet, to }));
    });
    apply(file, unlink(nodes, ...links));
    if (!isRename) return;
    for (const each of links)
      apply(file, link(nodesIn(file), { ...each, port: come[0] as string }));
  });
}

/** Typing shares a step of the history. `undefined` removes the setting. */
export function write(catalog: Catalog, id: string, path: Path, value: unknown, typing = false) {
  const at = ["nodes", id, ...path];
  // Half-typed YAML would drop links that the finished text still has ports for.
  if (typing) edit([[at, value]], JSON.stringify(at));
  else withPorts(catalog, id, (file) => apply(file, [[at, value]]));
}

/** In place, as the order of a map's keys may matter. */
export function renameKey(catalog: Catalog, id: string, path: Path, from: string, to: string) {
  withPorts(catalog, id, (file) => renameIn(file, ["nodes", id, ...path], from, to));
}

/** By workflow, node and setting, then by choice. */
const setAside = new Map<string, Map<string, unknown>>();

type Choice = { from: string; to: string; blank: unknown };

/** Changes a choice that has settings of its own. They come back when it is chosen again. */
export function choose(catalog: Catalog, id: string, path: Path, { from, to, blank }: Choice) {
  const { name, nodes } = useDraft.getState();
  const place = JSON.stringify([name, id, nodes[id]?.type, path]);
  const held = setAside.get(place) ?? new Map<string, unknown>();
  setAside.set(place, held.set(from, writtenAt(id, path)));
  write(catalog, id, path, held.get(to) ?? blank);
}

export function addResource(catalog: Catalog, from: string, port: string, type: string): string {
  return add(catalog, type, { outlet: { key: "uses", from, port } }, { x: 0, y: 0 });
}

/** The resource that each input had when it was last switched off. */
const switchedOff = new Map<string, string>();
const inputKey = (from: string, port: string) =>
  JSON.stringify([useDraft.getState().name, from, port]);

/** A resource that has settings stays on the canvas, unlinked. */
export function switchOff(catalog: Catalog, from: string, port: string, to: string) {
  const settings = Object.entries(own(useDraft.getState().nodes, to) ?? {});
  const isBlank = settings.every(
    ([key, value]) => ["type", "position"].includes(key) || JSON.stringify(value) === "[]",
  );
  switchedOff.set(inputKey(from, port), to);
  if (isBlank) dropResource(catalog, from, port, to);
  else erase(catalog, [], [{ key: "uses", from, port, to }]);
}

/** Links the resource that was switched off, or the only spare one of its type, or a new one. */
export function switchOn(catalog: Catalog, from: string, port: string, type: string) {
  const { nodes } = useDraft.getState();
  const last = switchedOff.get(inputKey(from, port));
  const spare = Object.keys(nodes).filter(
    (id) => nodes[id]?.type === type && !usersOf(nodes, id).length,
  );
  const to = last ?? (spare.length === 1 ? spare[0] : undefined);
  if (to && own(nodes, to)) change(catalog, () => link(nodes, { key: "uses", from, port, to }));
  else addResource(catalog, from, port, type);
}

/** The resource's node goes too, unless another node uses it. */
export function dropResource(catalog: Catalog, from: string, port: string, to: string) {
  const isShared = usersOf(useDraft.getState().nodes, to).some((user) => user !== from);
  erase(catalog, isShared ? [] : [to], [{ key: "uses", from, port, to }]);
}
