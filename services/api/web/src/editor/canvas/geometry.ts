/** Computes a node's size and handles from its settings, so that a layout measures no DOM. */
import type { BlockType } from "../catalog";
import { type Link, portsOf } from "../links";
import { DEFAULT_PORT, nextOf, usesOf, type WorkflowNode } from "../workflow";

export type Point = { x: number; y: number };
export type Outlet = Point & { key: Link["key"]; port: string; count: number; stray: boolean };
export type Shape = {
  form: "step" | "resource" | "note";
  width: number;
  height: number;
  /** Where links to it end. */
  inlet?: Point;
  outlets: Outlet[];
};

const HEADER_HEIGHT = 56;
const ROW_HEIGHT = 24;
const shapes = new WeakMap<WorkflowNode, Shape>();

export function shapeOf(node: WorkflowNode, block: BlockType | undefined): Shape {
  const shape = shapes.get(node) ?? computeShape(node, block);
  shapes.set(node, shape);
  return shape;
}

function computeShape(node: WorkflowNode, block: BlockType | undefined): Shape {
  if (block?.kind === "note") {
    const [width, height] = [Number(node.width) || 240, Number(node.height) || 112];
    return { form: "note", width, height, outlets: [] };
  }
  // A link from a port that the node lacks is drawn too, so that it can be removed.
  const list = (key: Link["key"], known: string[], links: Record<string, string[]>) => {
    const counts = new Map(Object.entries(links).map(([port, ids]) => [port, ids.length]));
    const used = [...counts.keys()].filter((port) => counts.get(port));
    return [...new Set([...known, ...used])].map((port) => ({
      key,
      port,
      count: counts.get(port) ?? 0,
      stray: !known.includes(port),
    }));
  };
  const ports = list("next", portsOf(node, block), nextOf(node));
  // A second input of one kind, such as a guard's model, shows only once it is linked.
  const offered = Object.entries(block?.inputs ?? {})
    .filter(([, { kind }], at, all) => all.findIndex(([, other]) => other.kind === kind) === at)
    .map(([name]) => name);
  const inputs = list("uses", offered, usesOf(node));
  const rows = ports.filter((each) => each.port !== DEFAULT_PORT);
  const isResource = block?.is_resource ?? false;
  const width = Math.max(isResource ? 120 : 192, inputs.length * 60);
  const body = (isResource ? 88 : HEADER_HEIGHT) + rows.length * ROW_HEIGHT + (rows.length ? 8 : 0);
  const height = body + (inputs.length ? 32 : 0);
  const outlets = [
    ...ports.map((each) => {
      const row = rows.indexOf(each);
      return {
        ...each,
        x: width,
        y: row < 0 ? HEADER_HEIGHT / 2 : body - 8 - (rows.length - row - 0.5) * ROW_HEIGHT,
      };
    }),
    ...inputs.map((each, at) => ({ ...each, x: (width * (at + 0.5)) / inputs.length, y: height })),
  ];
  const inlet = isResource ? { x: width / 2, y: 0 } : { x: 0, y: HEADER_HEIGHT / 2 };
  const form = isResource ? "resource" : "step";
  return { form, width, height, outlets, inlet: block?.kind === "trigger" ? undefined : inlet };
}
