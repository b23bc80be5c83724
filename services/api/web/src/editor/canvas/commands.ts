/** What the canvas does to the draft. Each command is one step of the history. */
import { Document, isMap, isScalar, type Pair, visit, YAMLMap } from "yaml";
import type { Catalog } from "../blocks";
import { edit, rewrite, useDraft } from "../draft";
import { apply, type Change, detach, faultIn, nodesIn, parse, print } from "../file";
import { addNode, type Link, link, own, relink, remove, rename } from "../links";
import { WRITING } from "../spelling";
import { freeId, type Nodes } from "../workflow";
import {
  freePlace,
  type Places,
  placeAfter,
  placesOf,
  shapesOf,
  snapped,
  writtenPlace,
} from "./layout";
import { type Point, shapeOf } from "./shape";

/** A new node begins with what its block cannot do without, where a guess is harmless. */
const FIRST_SETTINGS: Record<string, (id: string, workflow: string) => object> = {
  webhook: (id, workflow) => ({
    path: id === "webhook" ? workflow : `${workflow}/${id}`,
    auth: "api_key",
  }),
  mcp_server: (_, workflow) => ({ path: workflow }),
  while: () => ({ max_iterations: 10 }),
};

const placed = (id: string, { x, y }: Point): Change => [
  ["nodes", id, "position"],
  [x, y],
];

/** Writes down where the nodes were laid out, so that none jumps when the graph changes. */
function pinned(nodes: Nodes, catalog: Catalog): Change[] {
  const places = placesOf(nodes, catalog);
  const loose = Object.entries(nodes).filter(([, node]) => !writtenPlace(node));
  return loose.map(([id]) => placed(id, places.get(id) as Point));
}

export function change(catalog: Catalog, changes: (nodes: Nodes) => Change[], group = "") {
  const { nodes } = useDraft.getState();
  edit([...pinned(nodes, catalog), ...changes(nodes)], group);
}

export function move(catalog: Catalog, places: Places, group: string) {
  change(catalog, () => [...places].map(([id, place]) => placed(id, snapped(place))), group);
}

/** With no position in the file, the layout is automatic. Notes stay where they were put. */
export function tidy() {
  const entries = Object.entries(useDraft.getState().nodes);
  const moved = entries.filter(([, node]) => node.position && node.type !== "note");
  edit(moved.map(([id]) => [["nodes", id, "position"], undefined]));
}

export function erase(catalog: Catalog, ids: string[], links: Link[]) {
  if (ids.length || links.length) change(catalog, (nodes) => remove(nodes, ids, links));
}

export type Spot = { outlet?: Omit<Link, "to">; at?: Point };

export function add(catalog: Catalog, type: string, { outlet, at }: Spot, centre: Point): string {
  const { nodes, name } = useDraft.getState();
  const { id } = addNode(nodes, type);
  const { changes } = addNode(nodes, type, { ...own(FIRST_SETTINGS, type)?.(id, name) });
  if (outlet) changes.push(...link(nodes, { ...outlet, to: id }));
  const isAutomatic = !Object.values(nodes).some(
    (node) => node.type !== "note" && writtenPlace(node),
  );
  if (isAutomatic && !at && (outlet || !Object.keys(nodes).length)) {
    edit(changes);
    return id;
  }
  const shape = shapeOf({ type }, own(catalog, type));
  const [shapes, places] = [shapesOf(nodes, catalog), placesOf(nodes, catalog)];
  const grip = (outlet && shape.inlet) || { x: shape.width / 2, y: shape.height / 2 };
  const point = at ?? centre;
  const wish =
    outlet && !at
      ? placeAfter(outlet, shape, shapes, places)
      : { x: point.x - grip.x, y: point.y - grip.y };
  change(catalog, () => [...changes, placed(id, freePlace(wish, shape, shapes, places))]);
  return id;
}

/** The nodes as YAML, with their comments, for this editor or a text editor. */
export function copy(catalog: Catalog, ids: string[]): string {
  const { source, nodes } = useDraft.getState();
  const document = parse(source);
  for (const id of ids) detach(document, ["nodes", id]);
  apply(
    document,
    pinned(nodes, catalog).filter(([path]) => ids.includes(path[1] as string)),
  );
  const { items } = document.get("nodes", true) as YAMLMap;
  const listed = new YAMLMap();
  listed.items = items.filter((pair) => ids.includes(String(pair.key)));
  return print(new Document({ nodes: listed }, WRITING));
}

/** Takes copied nodes or a whole workflow file. Gives the new ids: none for any other text. */
export function paste(catalog: Catalog, text: string): string[] {
  const { nodes } = useDraft.getState();
  const piece = parse(text);
  if (faultIn(piece) || !isMap(piece.contents) || !isMap(piece.get("nodes", true))) return [];
  const taken = { ...nodes, ...nodesIn(piece) };
  for (const [id, node] of Object.entries(nodesIn(piece))) {
    detach(piece, ["nodes", id]);
    if (!own(nodes, id)) continue;
    const free = freeId(id.replace(/-\d+$/, "").slice(0, 95), taken);
    taken[free] = node;
    rename(piece, id, free);
  }
  // Resources stay shared with the originals. Data links stay among the copies.
  const given = nodesIn(piece);
  const isKept = ({ key, to }: Link) => own(given, to) || (key === "uses" && own(nodes, to));
  const kept = relink(given, (each) => (isKept(each) ? each.to : undefined));
  apply(piece, [...kept, ...placedApart(given, nodes, catalog)]);
  // An anchor here would capture the aliases to one of the same name.
  visit(piece, { Value: (_, node) => void Object.assign(node, { anchor: undefined }) });
  const pairs = (piece.get("nodes", true) as YAMLMap).items as Pair[];
  rewrite((document) => {
    apply(document, pinned(nodes, catalog));
    for (const pair of pairs.filter((each) => isScalar(each.key))) {
      apply(document, [[["nodes", String(pair.key)], null]]);
      const { items } = document.get("nodes", true) as YAMLMap;
      items[items.length - 1] = pair;
    }
  });
  return Object.keys(given);
}

/** As they stood among themselves, in the nearest free room. */
function placedApart(given: Nodes, nodes: Nodes, catalog: Catalog): Change[] {
  const shapes = shapesOf(given, catalog);
  const boxes = [...placesOf(given, catalog)].map(([id, at]) => ({ id, ...at, ...shapes.get(id) }));
  const [x, y] = [Math.min(...boxes.map((b) => b.x)), Math.min(...boxes.map((b) => b.y))];
  const width = Math.max(...boxes.map((b) => b.x + (b.width ?? 0))) - x;
  const height = Math.max(...boxes.map((b) => b.y + (b.height ?? 0))) - y;
  const whole = { form: "step" as const, width, height, outlets: [] };
  const at = freePlace({ x, y }, whole, shapesOf(nodes, catalog), placesOf(nodes, catalog));
  return boxes.map((b) => placed(b.id, { x: b.x + at.x - x, y: b.y + at.y - y }));
}
