/**
 * Converts a workflow to React Flow's nodes and edges. What did not change stays the same object.
 */
import { type Edge, type Node, Position } from "@xyflow/react";
import { useMemo, useState } from "react";
import type { BlockType, Catalog } from "../catalog";
import type { Progress } from "../draft";
import { getOwn, type Link, linkId, linksOf } from "../links";
import type { Nodes, WorkflowNode } from "../workflow";
import { type Point, type Shape, shapeOf } from "./geometry";
import { positionsOf } from "./layout";
import { useMessages } from "./messages";

export type NodeProblem = { tone: "bad" | "warn"; lines: string[] };
export type FlowNodeData = {
  node: WorkflowNode;
  block: BlockType | undefined;
  shape: Shape;
  status: Progress[string] | undefined;
  problem: NodeProblem | undefined;
};
export type FlowNode = Node<FlowNodeData, "card">;
export type FlowEdge = Edge<{ link: Link }, "wire">;

export const INPUT_HANDLE = "in";
const HANDLE_SIZE = 12;

export function handleId({ key, port }: Pick<Link, "key" | "port">): string {
  return `${key}:${encodeURIComponent(port)}`;
}

export function outletOf(from: string, handle: string): Omit<Link, "to"> {
  const [key, port] = handle.split(":") as [Link["key"], string];
  return { key, from, port: decodeURIComponent(port) };
}

type GraphState = {
  nodes: Nodes;
  catalog: Catalog;
  progress: Progress;
  selected: string[];
  selectedLinks?: string[];
  problems?: Map<string, NodeProblem>;
  /** Where the nodes that are being dragged are. */
  held?: Map<string, Point>;
};

export function useElements(drawing: GraphState): { cards: FlowNode[]; wires: FlowEdge[] } {
  const { nodes, catalog, progress, selected, selectedLinks, problems, held } = drawing;
  const messages = useMessages();
  const [keepCards] = useState(createMemo<FlowNode>);
  const [keepData] = useState(createMemo<FlowNodeData>);
  const [keepWires] = useState(createMemo<FlowEdge>);
  const places = useMemo(() => positionsOf(nodes, catalog), [nodes, catalog]);

  const cards = Object.entries(nodes).map(([id, node]) => {
    const [block, status, problem] = [
      getOwn(catalog, node.type),
      getOwn(progress, id),
      problems?.get(id),
    ];
    const shape = shapeOf(node, block);
    const data = keepData(id, [node, status, JSON.stringify(problem)], () => ({
      node,
      block,
      shape,
      status,
      problem,
    }));
    const position = held?.get(id) ?? (places.get(id) as Point);
    const isSelected = selected.includes(id);
    return keepCards(id, [data, position.x, position.y, isSelected], () => ({
      id,
      type: "card",
      data,
      position,
      selected: isSelected,
      ariaLabel: id,
      zIndex: shape.form === "note" ? -1 : 0,
      width: shape.width,
      height: shape.height,
      measured: { width: shape.width, height: shape.height },
      handles: handlesOf(shape),
    }));
  });

  const wires = useMemo(() => {
    const shape = (id: string) => {
      const node = nodes[id] as WorkflowNode;
      return shapeOf(node, getOwn(catalog, node.type));
    };
    const drawn = linksOf(nodes).filter((l) => shape(l.to).inlet && shape(l.from).form !== "note");
    return drawn.map((link) => {
      const id = linkId(link);
      const ran = (end: string) => ![undefined, "skipped"].includes(getOwn(progress, end));
      const className = `${link.key}${ran(link.from) && ran(link.to) ? " taken" : ""}`;
      const isSelected = selectedLinks?.includes(id) ?? false;
      return keepWires(id, [className, isSelected, messages], () => ({
        id,
        type: "wire",
        source: link.from,
        sourceHandle: handleId(link),
        target: link.to,
        targetHandle: INPUT_HANDLE,
        data: { link },
        className,
        selected: isSelected,
        ariaLabel: messages.link(link.from, link.to),
      }));
    });
  }, [nodes, catalog, progress, selectedLinks, messages, keepWires]);

  return { cards, wires };
}

/** Makes a cache that rebuilds an id's value only when its inputs change. */
function createMemo<Value>() {
  const kept = new Map<string, [inputs: unknown[], value: Value]>();
  return (id: string, inputs: unknown[], make: () => Value): Value => {
    const [before, value] = kept.get(id) ?? [];
    if (before?.every((input, at) => input === inputs[at])) return value as Value;
    const made = make();
    kept.set(id, [inputs, made]);
    return made;
  };
}

function handlesOf({ inlet, outlets, form }: Shape): FlowNode["handles"] {
  const box = ({ x, y }: Point) => ({
    x: x - HANDLE_SIZE / 2,
    y: y - HANDLE_SIZE / 2,
    width: HANDLE_SIZE,
    height: HANDLE_SIZE,
  });
  const sources = outlets.map((outlet) => ({
    ...box(outlet),
    id: handleId(outlet),
    type: "source" as const,
    position: outlet.key === "uses" ? Position.Bottom : Position.Right,
  }));
  const position = form === "resource" ? Position.Top : Position.Left;
  return inlet
    ? [...sources, { ...box(inlet), id: INPUT_HANDLE, type: "target", position }]
    : sources;
}
