/** Positions the nodes: where the file says, or else where there is room. */
import { Graph, layout } from "@dagrejs/dagre";
import type { Catalog } from "../catalog";
import { getOwn, type Link, linksOf } from "../links";
import type { Nodes, WorkflowNode } from "../workflow";
import { type Point, type Shape, shapeOf } from "./geometry";

export type Positions = Map<string, Point>;
export type Shapes = Map<string, Shape>;

export const GRID = 8;
const COLUMN_GAP = 72;
const ROW_GAP = 72;
const RESOURCE_GAP = 16;

export function shapesOf(nodes: Nodes, catalog: Catalog): Shapes {
  const entries = Object.entries(nodes);
  return new Map(entries.map(([id, node]) => [id, shapeOf(node, getOwn(catalog, node.type))]));
}

export function savedPosition({ position }: WorkflowNode): Point | undefined {
  const [x, y] = Array.isArray(position) ? position : [position?.x, position?.y];
  return typeof x === "number" && typeof y === "number" ? { x, y } : undefined;
}

export function snapToGrid({ x, y }: Point): Point {
  return { x: Math.round(x / GRID) * GRID || 0, y: Math.round(y / GRID) * GRID || 0 };
}

let lastLayout = { graph: "", places: new Map() as Positions };

export function positionsOf(nodes: Nodes, catalog: Catalog): Positions {
  const places: Positions = new Map();
  for (const [id, node] of Object.entries(nodes)) {
    const place = savedPosition(node);
    if (place) places.set(id, place);
  }
  const shapes = shapesOf(nodes, catalog);
  if (places.size === shapes.size) return places;
  const links = linksOf(nodes);
  // Typing in a form must not lay the graph out again.
  const graph = JSON.stringify([[...places], [...shapes], links]);
  if (graph === lastLayout.graph) return lastLayout.places;
  if (![...places.keys()].some((id) => shapes.get(id)?.form === "step")) {
    for (const [id, place] of layOut(shapes, links)) if (!places.has(id)) places.set(id, place);
  }
  const rest = [...shapes].filter(([id]) => !places.has(id));
  rest.sort(([, a], [, b]) => Number(a.form !== "step") - Number(b.form !== "step"));
  for (const [id, shape] of rest) {
    const link = links.find((each) => each.to === id && places.has(each.from));
    const wish = link ? positionAfter(link, shape, shapes, places) : { x: 0, y: 0 };
    places.set(id, freePosition(wish, shape, shapes, places));
  }
  lastLayout = { graph, places };
  return places;
}

/** The position for a newly linked node: to the right of a port, or under an input. */
export function positionAfter(
  link: Omit<Link, "to">,
  shape: Shape,
  shapes: Shapes,
  places: Positions,
) {
  const at = places.get(link.from) as Point;
  const { outlets, width, height } = shapes.get(link.from) as Shape;
  if (link.key === "next") return { x: at.x + width + COLUMN_GAP, y: at.y };
  const outlet = outlets.find((each) => each.key === "uses" && each.port === link.port);
  const fanned = width / 2 + ((outlet?.x ?? 0) - width / 2) * 2;
  return { x: at.x + fanned - shape.width / 2, y: at.y + height + ROW_GAP };
}

/** Where a node goes that leads to the node at `target`. */
export function positionBefore(target: Point, shape: Shape): Point {
  return { x: target.x - COLUMN_GAP - shape.width, y: target.y };
}

/** The nearest place with nothing on it: downwards for a step, rightwards for a resource. */
export function freePosition(wish: Point, shape: Shape, shapes: Shapes, places: Positions): Point {
  const at = snapToGrid(wish);
  const isTaken = () =>
    [...places].some(([id, { x, y }]) => {
      const { width, height, form } = shapes.get(id) as Shape;
      const across = at.x < x + width + RESOURCE_GAP && x < at.x + shape.width + RESOURCE_GAP;
      const down =
        at.y < y + height + 2 * RESOURCE_GAP && y < at.y + shape.height + 2 * RESOURCE_GAP;
      return across && down && (form !== "note" || shape.form === "note");
    });
  // Bounded, as a file may give a note any size.
  for (let tries = 0; tries < 2000 && isTaken(); tries++) {
    at[shape.form === "resource" ? "x" : "y"] += 2 * GRID;
  }
  return at;
}

/** Lays steps out from left to right, each with its resources in a row under it. */
export function layOut(shapes: Shapes, links: Link[]): Positions {
  const under = resourcesUnder(shapes, links);
  const owned = new Set([...under.values()].flat());
  // Numbers, as the library keeps names in plain objects.
  const ids = [...shapes.keys()].filter((id) => !owned.has(id));
  const numbers = new Map(ids.map((id, at) => [id, `n${at}`]));
  const shape = (id: string) => shapes.get(id) as Shape;
  const rowWidth = (id: string) =>
    (under.get(id) ?? []).reduce(
      (sum, each) => sum + shape(each).width + RESOURCE_GAP,
      -RESOURCE_GAP,
    );
  const graph = new Graph().setGraph({ rankdir: "LR", ranksep: COLUMN_GAP, nodesep: 32 });
  for (const id of ids) {
    const row = Math.max(0, ...(under.get(id) ?? []).map((each) => shape(each).height + ROW_GAP));
    // Centred on its head, so that a chain of steps makes a straight line.
    const height = 2 * (shape(id).height - 28 + row);
    const width = Math.max(shape(id).width, rowWidth(id) - COLUMN_GAP + RESOURCE_GAP);
    graph.setNode(numbers.get(id) as string, { width, height });
  }
  const rank = (link: Link) => shape(link.from).outlets.findIndex((o) => o.port === link.port);
  for (const link of links.toSorted((a, b) => rank(a) - rank(b))) {
    const [from, to] = [numbers.get(link.from), numbers.get(link.to)];
    if (link.key === "next" && from && to && from !== to) graph.setEdge(from, to, {});
  }
  // Branches keep the order of their ports, which the search for fewer crossings would shuffle.
  layout(graph, { disableOptimalOrderHeuristic: true });
  const places: Positions = new Map();
  for (const id of ids) {
    const { x, y } = graph.node(numbers.get(id) as string) as Point;
    const at = snapToGrid({ x: x - shape(id).width / 2, y: y - 28 });
    places.set(id, at);
    let left = at.x + (shape(id).width - rowWidth(id)) / 2;
    for (const each of under.get(id) ?? []) {
      places.set(each, { x: left, y: at.y + shape(id).height + ROW_GAP });
      left += shape(each).width + RESOURCE_GAP;
    }
  }
  return places;
}

/** Groups resources by step. A shared resource goes under the first step that uses it. */
function resourcesUnder(shapes: Shapes, links: Link[]): Map<string, string[]> {
  const free = new Set([...shapes.keys()].filter((id) => shapes.get(id)?.form === "resource"));
  const uses = links.filter((link) => link.key === "uses");
  const under = new Map<string, string[]>();
  for (const [id, { form, outlets }] of shapes) {
    if (form !== "step") continue;
    const inOrder = outlets.flatMap(({ key, port }) =>
      uses.filter((link) => link.from === id && link.key === key && link.port === port),
    );
    under.set(
      id,
      inOrder.map((link) => link.to).filter((to) => free.delete(to)),
    );
  }
  return under;
}
