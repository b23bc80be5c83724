/** A workflow as React Flow's nodes and edges. What did not change stays the same object. */
import { type Edge, type Node, Position } from "@xyflow/react";
import { useMemo, useState } from "react";
import type { BlockType, Catalog } from "../blocks";
import type { Progress } from "../draft";
import { type Link, linkId, linksOf, own } from "../links";
import type { Nodes, WorkflowNode } from "../workflow";
import { placesOf } from "./layout";
import { type Point, type Shape, shapeOf } from "./shape";
import { useWords } from "./words";

export type Problem = { tone: "bad" | "warn"; lines: string[] };
export type CardData = {
  node: WorkflowNode;
  block: BlockType | undefined;
  shape: Shape;
  status: Progress[string] | undefined;
  problem: Problem | undefined;
};
export type Card = Node<CardData, "card">;
export type Wire = Edge<{ link: Link }, "wire">;

export const INLET = "in";
const HANDLE = 12;

export function handleId({ key, port }: Pick<Link, "key" | "port">): string {
  return `${key}:${encodeURIComponent(port)}`;
}

export function outletOf(from: string, handle: string): Omit<Link, "to"> {
  const [key, port] = handle.split(":") as [Link["key"], string];
  return { key, from, port: decodeURIComponent(port) };
}

type Drawing = {
  nodes: Nodes;
  catalog: Catalog;
  progress: Progress;
  selected: string[];
  selectedLinks?: string[];
  problems?: Map<string, Problem>;
  /** Where the nodes that are being dragged are. */
  held?: Map<string, Point>;
};

export function useElements(drawing: Drawing): { cards: Card[]; wires: Wire[] } {
  const { nodes, catalog, progress, selected, selectedLinks, problems, held } = drawing;
  const words = useWords();
  const [keepCards] = useState(keeper<Card>);
  const [keepData] = useState(keeper<CardData>);
  const [keepWires] = useState(keeper<Wire>);
  const places = useMemo(() => placesOf(nodes, catalog), [nodes, catalog]);

  const cards = Object.entries(nodes).map(([id, node]) => {
    const [block, status, problem] = [
      own(catalog, node.type),
      own(progress, id),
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
      return shapeOf(node, own(catalog, node.type));
    };
    const drawn = linksOf(nodes).filter((l) => shape(l.to).inlet && shape(l.from).form !== "note");
    return drawn.map((link) => {
      const id = linkId(link);
      const ran = (end: string) => ![undefined, "skipped"].includes(own(progress, end));
      const className = `${link.key}${ran(link.from) && ran(link.to) ? " taken" : ""}`;
      const isSelected = selectedLinks?.includes(id) ?? false;
      return keepWires(id, [className, isSelected, words], () => ({
        id,
        type: "wire",
        source: link.from,
        sourceHandle: handleId(link),
        target: link.to,
        targetHandle: INLET,
        data: { link },
        className,
        selected: isSelected,
        ariaLabel: words.link(link.from, link.to),
      }));
    });
  }, [nodes, catalog, progress, selectedLinks, words, keepWires]);

  return { cards, wires };
}

function keeper<Value>() {
  const kept = new Map<string, [inputs: unknown[], value: Value]>();
  return (id: string, inputs: unknown[], make: () => Value): Value => {
    const [before, value] = kept.get(id) ?? [];
    if (before?.every((input, at) => input === inputs[at])) return value as Value;
    const made = make();
    kept.set(id, [inputs, made]);
    return made;
  };
}

function handlesOf({ inlet, outlets, form }: Shape): Card["handles"] {
  const box = ({ x, y }: Point) => ({
    x: x - HANDLE / 2,
    y: y - HANDLE / 2,
    width: HANDLE,
    height: HANDLE,
  });
  const sources = outlets.map((outlet) => ({
    ...box(outlet),
    id: handleId(outlet),
    type: "source" as const,
    position: outlet.key === "uses" ? Position.Bottom : Position.Right,
  }));
  const position = form === "resource" ? Position.Top : Position.Left;
  return inlet ? [...sources, { ...box(inlet), id: INLET, type: "target", position }] : sources;
}
