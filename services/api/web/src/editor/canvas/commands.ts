/** The canvas's edits of the draft. Each command is one undo step. */
import { Document, isMap, isScalar, type Pair, visit, YAMLMap } from "yaml";
import { type Catalog, isChannel, triggerModeOf } from "../catalog";
import { edit, rewrite, useDraft } from "../draft";
import {
  addLink,
  addNode,
  blockOf,
  getOwn,
  type Link,
  linksOf,
  relink,
  removeNodes,
  renameNode,
} from "../links";
import { freeId, type Nodes } from "../workflow";
import { apply, type Change, detach, nodesIn, parse, print, sourceError } from "../yamlDocument";
import { WRITE_OPTIONS } from "../yamlNumbers";
import { type Point, shapeOf } from "./geometry";
import {
  freePosition,
  type Positions,
  positionAfter,
  positionBefore,
  positionsOf,
  savedPosition,
  shapesOf,
  snapToGrid,
} from "./layout";

/** The required settings that a new node begins with, where a guess is harmless. */
const INITIAL_SETTINGS: Record<string, (id: string, workflow: string) => object> = {
  webhook: (id, workflow) => ({
    path: id === "webhook" ? workflow : `${workflow}/${id}`,
    auth: "api_key",
  }),
  form_trigger: (_, workflow) => ({ title: workflow, fields: [{ name: "message" }] }),
  mcp_server: (_, workflow) => ({ path: workflow }),
  while: () => ({ max_iterations: 10 }),
};

const setPosition = (id: string, { x, y }: Point): Change => [
  ["nodes", id, "position"],
  [x, y],
];

/** Writes down where the nodes were laid out, so that none jumps when the graph changes. */
function pinPositions(nodes: Nodes, catalog: Catalog): Change[] {
  const places = positionsOf(nodes, catalog);
  const loose = Object.entries(nodes).filter(([, node]) => !savedPosition(node));
  return loose.map(([id]) => setPosition(id, places.get(id) as Point));
}

export function editGraph(catalog: Catalog, changes: (nodes: Nodes) => Change[], group = "") {
  const { nodes } = useDraft.getState();
  edit([...pinPositions(nodes, catalog), ...changes(nodes)], group);
}

export function moveNodes(catalog: Catalog, places: Positions, group: string) {
  editGraph(
    catalog,
    () => [...places].map(([id, place]) => setPosition(id, snapToGrid(place))),
    group,
  );
}

/**
 * Removes the nodes' positions, so that the layout is automatic. Notes stay where they were put.
 */
export function autoLayout() {
  const entries = Object.entries(useDraft.getState().nodes);
  const moved = entries.filter(([, node]) => node.position && node.type !== "note");
  edit(moved.map(([id]) => [["nodes", id, "position"], undefined]));
}

export function deleteSelection(catalog: Catalog, ids: string[], links: Link[]) {
  if (ids.length || links.length) editGraph(catalog, (nodes) => removeNodes(nodes, ids, links));
}

export type InsertionPoint = { outlet?: Omit<Link, "to">; at?: Point };

/**
 * The step that a new channel should lead to, if there is no doubt: the one that the other chats
 * lead to or, once the trigger was deleted, the one that nothing leads to.
 */
function firstStepOfChat(nodes: Nodes, catalog: Catalog): string | undefined {
  const links = linksOf(nodes).filter((each) => each.key === "next");
  const block = (id: string) => blockOf(nodes, catalog, id);
  const isChat = (id: string) => nodes[id]?.type === "chat_trigger" || isChannel(block(id));
  const isLoose = (id: string) =>
    nodes[id]?.type !== "note" && !block(id)?.is_resource && links.every((each) => each.to !== id);
  const ids = Object.keys(nodes);
  const found = ids.some((id) => block(id)?.kind === "trigger")
    ? links.filter((each) => isChat(each.from)).map((each) => each.to)
    : ids.filter(isLoose);
  return new Set(found).size === 1 ? found[0] : undefined;
}

export function insertNode(
  catalog: Catalog,
  type: string,
  { outlet, at }: InsertionPoint,
  centre: Point,
): string {
  const { nodes, name } = useDraft.getState();
  const { id } = addNode(nodes, type);
  const next = isChannel(getOwn(catalog, type)) ? firstStepOfChat(nodes, catalog) : undefined;
  const { changes } = addNode(nodes, type, {
    ...(triggerModeOf(getOwn(catalog, type)) === "push" && { path: `${name}/${id}` }),
    ...getOwn(INITIAL_SETTINGS, type)?.(id, name),
    ...(next && { next }),
  });
  if (outlet) changes.push(...addLink(nodes, { ...outlet, to: id }));
  const isAutomatic = !Object.values(nodes).some(
    (node) => node.type !== "note" && savedPosition(node),
  );
  if (isAutomatic && !at && (outlet || next || !Object.keys(nodes).length)) {
    edit(changes);
    return id;
  }
  const shape = shapeOf({ type }, getOwn(catalog, type));
  const [shapes, places] = [shapesOf(nodes, catalog), positionsOf(nodes, catalog)];
  const grip = (outlet && shape.inlet) || { x: shape.width / 2, y: shape.height / 2 };
  const point = at ?? centre;
  const wish =
    outlet && !at
      ? positionAfter(outlet, shape, shapes, places)
      : next && !at
        ? positionBefore(places.get(next) as Point, shape)
        : { x: point.x - grip.x, y: point.y - grip.y };
  editGraph(catalog, () => [
    ...changes,
    setPosition(id, freePosition(wish, shape, shapes, places)),
  ]);
  return id;
}

/** Returns the nodes as YAML, with their comments, for this editor or a text editor. */
export function copyNodes(catalog: Catalog, ids: string[]): string {
  const { source, nodes } = useDraft.getState();
  const document = parse(source);
  for (const id of ids) detach(document, ["nodes", id]);
  apply(
    document,
    pinPositions(nodes, catalog).filter(([path]) => ids.includes(path[1] as string)),
  );
  const { items } = document.get("nodes", true) as YAMLMap;
  const listed = new YAMLMap();
  listed.items = items.filter((pair) => ids.includes(String(pair.key)));
  return print(new Document({ nodes: listed }, WRITE_OPTIONS));
}

/** Pastes copied nodes or a whole workflow file. Returns the new ids: none for any other text. */
export function pasteNodes(catalog: Catalog, text: string): string[] {
  const { nodes } = useDraft.getState();
  const piece = parse(text);
  if (sourceError(piece) || !isMap(piece.contents) || !isMap(piece.get("nodes", true))) return [];
  const taken = { ...nodes, ...nodesIn(piece) };
  for (const [id, node] of Object.entries(nodesIn(piece))) {
    detach(piece, ["nodes", id]);
    if (!getOwn(nodes, id)) continue;
    const free = freeId(id.replace(/-\d+$/, "").slice(0, 95), taken);
    taken[free] = node;
    renameNode(piece, id, free);
  }
  // Resources stay shared with the originals. Data links stay among the copies.
  const given = nodesIn(piece);
  const isKept = ({ key, to }: Link) => getOwn(given, to) || (key === "uses" && getOwn(nodes, to));
  const kept = relink(given, (each) => (isKept(each) ? each.to : undefined));
  apply(piece, [...kept, ...positionPasted(given, nodes, catalog)]);
  // An anchor here would capture the aliases to one of the same name.
  visit(piece, { Value: (_, node) => void Object.assign(node, { anchor: undefined }) });
  const pairs = (piece.get("nodes", true) as YAMLMap).items as Pair[];
  rewrite((document) => {
    apply(document, pinPositions(nodes, catalog));
    for (const pair of pairs.filter((each) => isScalar(each.key))) {
      apply(document, [[["nodes", String(pair.key)], null]]);
      const { items } = document.get("nodes", true) as YAMLMap;
      items[items.length - 1] = pair;
    }
  });
  return Object.keys(given);
}

/** Puts pasted nodes in the nearest free space, keeping their relative positions. */
function positionPasted(given: Nodes, nodes: Nodes, catalog: Catalog): Change[] {
  const shapes = shapesOf(given, catalog);
  const boxes = [...positionsOf(given, catalog)].map(([id, at]) => ({
    id,
    ...at,
    ...shapes.get(id),
  }));
  const [x, y] = [Math.min(...boxes.map((b) => b.x)), Math.min(...boxes.map((b) => b.y))];
  const width = Math.max(...boxes.map((b) => b.x + (b.width ?? 0))) - x;
  const height = Math.max(...boxes.map((b) => b.y + (b.height ?? 0))) - y;
  const whole = { form: "step" as const, width, height, outlets: [] };
  const at = freePosition({ x, y }, whole, shapesOf(nodes, catalog), positionsOf(nodes, catalog));
  return boxes.map((b) => setPosition(b.id, { x: b.x + at.x - x, y: b.y + at.y - y }));
}
