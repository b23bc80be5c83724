/** What a form does to the draft. */
import { isMap as isYamlMap, Scalar } from "yaml";
import type { Catalog } from "../blocks";
import { add, erase } from "../canvas/commands";
import { edit, nodesIn, type Path, rewrite, useDraft } from "../draft";
import { apply, detach } from "../file";
import { type Link, link, own, portsOf, targetsOf, unlink } from "../links";
import { usersOf } from "./placeholders";

type File = Parameters<typeof apply>[0];

/** A port that a change renames keeps its links, and one that it removes loses them. */
function withPorts(catalog: Catalog, id: string, change: (file: File) => void, group = "") {
  const old = own(useDraft.getState().nodes, id);
  if (!old) return;
  rewrite((file) => {
    change(file);
    if (!old.next) return;
    const nodes = nodesIn(file);
    const block = own(catalog, old.type);
    const [before, after] = [portsOf(old, block), portsOf(own(nodes, id) ?? old, block)];
    const gone = before.filter((port) => !after.includes(port));
    const come = after.filter((port) => !before.includes(port));
    const links = gone.flatMap((port) => {
      const outlet = { key: "next", from: id, port } as const;
      return targetsOf(nodes, outlet).map((to): Link => ({ ...outlet, to }));
    });
    apply(file, unlink(nodes, ...links));
    if (gone.length !== 1 || come.length !== 1) return;
    for (const each of links)
      apply(file, link(nodesIn(file), { ...each, port: come[0] as string }));
  }, group);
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
  withPorts(catalog, id, (file) => {
    detach(file, ["nodes", id, ...path, from]);
    const map = file.getIn(["nodes", id, ...path], true);
    const pair = isYamlMap(map) ? map.items.find((each) => String(each.key) === from) : undefined;
    if (!pair) return;
    const { comment, commentBefore } = pair.key as Scalar;
    pair.key = Object.assign(new Scalar(to), { comment, commentBefore });
  });
}

export function addResource(catalog: Catalog, from: string, port: string, type: string): string {
  return add(catalog, type, { outlet: { key: "uses", from, port } }, { x: 0, y: 0 });
}

/** The resource's node goes too, unless another node uses it. */
export function dropResource(catalog: Catalog, from: string, port: string, to: string) {
  const isShared = usersOf(useDraft.getState().nodes, to).some((user) => user !== from);
  erase(catalog, isShared ? [] : [to], [{ key: "uses", from, port, to }]);
}
