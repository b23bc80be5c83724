/**
 * The types of the workflow file, as far as the editor reads it. A draft may hold anything else.
 */

import { isRecord } from "../api/json";

export type Ids = string | number | (string | number)[] | null;

export type WorkflowNode = {
  type: string;
  next?: Ids | Record<string, Ids>;
  uses?: Record<string, Ids>;
  label?: string;
  position?: { x: number; y: number } | [number, number];
  [setting: string]: unknown;
};

export type Nodes = Record<string, WorkflowNode>;

export const DEFAULT_PORT = "out";

export function idsOf(ids: unknown): string[] {
  return ids == null ? [] : [ids].flat().map(String);
}

/** Data links by output port. */
export function nextOf(node: WorkflowNode): Record<string, string[]> {
  const ports = isRecord(node.next) ? node.next : { [DEFAULT_PORT]: node.next };
  return Object.fromEntries(Object.entries(ports).map(([port, ids]) => [port, idsOf(ids)]));
}

/** Resource links by input. */
export function usesOf(node: WorkflowNode): Record<string, string[]> {
  const inputs = isRecord(node.uses) ? Object.entries(node.uses) : [];
  return Object.fromEntries(inputs.map(([input, ids]) => [input, idsOf(ids)]));
}

export function freeId(stem: string, nodes: Nodes): string {
  let id = stem;
  for (let number = 2; Object.hasOwn(nodes, id); number++) id = `${stem}-${number}`;
  return id;
}
