/**
 * Reads and edits a workflow's graph. Each edit returns changes for `edit`, and mutates nothing.
 */

import type { Document } from "yaml";
import { isRecord } from "../api/json";
import type { BlockType, Catalog } from "./catalog";
import {
  DEFAULT_PORT,
  freeId,
  idsOf,
  type Nodes,
  nextOf,
  usesOf,
  type WorkflowNode,
} from "./workflow";
import { apply, type Change, nodesIn, type Path, renameIn } from "./yamlDocument";

export { iconOf } from "./icons";

/**
 * A link between two nodes. With `next`, from an output port to a step. With `uses`, from an input
 * to a resource.
 */
export type Link = { key: "next" | "uses"; from: string; port: string; to: string };

export const ERROR_PORT = "error";
const LOOP_PORT = "loop";
const LINK_KEYS = ["next", "uses"] as const;

/** Reads a key of a map, ignoring inherited ones such as `constructor`. */
export function getOwn<Value>(map: Record<string, Value>, key: string): Value | undefined {
  return Object.hasOwn(map, key) ? map[key] : undefined;
}

export function blockOf(nodes: Nodes, catalog: Catalog, id: string): BlockType | undefined {
  return getOwn(catalog, getOwn(nodes, id)?.type ?? "");
}

function linksByPort(node: WorkflowNode | undefined, key: Link["key"]): Record<string, string[]> {
  return node ? (key === "next" ? nextOf(node) : usesOf(node)) : {};
}

export function targetsOf(nodes: Nodes, { key, from, port }: Omit<Link, "to">): string[] {
  return getOwn(linksByPort(getOwn(nodes, from), key), port) ?? [];
}

/** The links that end at a node that exists. */
export function linksOf(nodes: Nodes): Link[] {
  return Object.entries(nodes).flatMap(([from, node]) =>
    LINK_KEYS.flatMap((key) =>
      Object.entries(linksByPort(node, key)).flatMap(([port, ids]) =>
        [...new Set(ids)].filter((to) => getOwn(nodes, to)).map((to) => ({ key, from, port, to })),
      ),
    ),
  );
}

/** The output ports that a node's settings give it. */
export function portsOf(node: WorkflowNode, block: BlockType | undefined): string[] {
  if (!block) return [DEFAULT_PORT];
  const settings = (block.schema.properties ?? {}) as Record<string, { "x-ports"?: string | true }>;
  const named = Object.entries(settings).flatMap(([setting, { "x-ports": field }]) => {
    const value = field ? node[setting] : undefined;
    if (!Array.isArray(value)) return isRecord(value) ? Object.keys(value) : [];
    return value.map((item) => String((isRecord(item) ? item[String(field)] : item) ?? ""));
  });
  const varied = block.ports_when?.find((each) => node[each.setting] === each.value);
  const failing = node.on_error === "branch" && !block.is_resource ? [ERROR_PORT] : [];
  return [...new Set([...named, ...(varied ?? block).ports, ...failing])].filter(Boolean);
}

export function addNode(nodes: Nodes, type: string, settings: Record<string, unknown> = {}) {
  // A dot would end the id in a placeholder.
  const id = freeId(type.replace(/[_.]/g, "-"), nodes);
  return { id, changes: [[["nodes", id], { type, ...settings }]] as Change[] };
}

export function addLink(nodes: Nodes, { key, from, port, to }: Link): Change[] {
  const ports = linksByPort(getOwn(nodes, from), key);
  const ids = new Set([...(getOwn(ports, port) ?? []), to]);
  return [formatLinks(nodes, from, key, { ...ports, [port]: [...ids] })];
}

export function removeLink(nodes: Nodes, ...links: Link[]): Change[] {
  const gone = new Set(links.map(linkId));
  return relink(nodes, (each) => (gone.has(linkId(each)) ? undefined : each.to));
}

/** Removes nodes, every link to them, and any other `links`. */
export function removeNodes(nodes: Nodes, ids: string[], links: Link[] = []): Change[] {
  const gone = new Set(links.map(linkId));
  const kept = (each: Link) => !ids.includes(each.to) && !gone.has(linkId(each));
  return [
    ...relink(nodes, (each) => (kept(each) ? each.to : undefined)),
    ...ids.map((id): Change => [["nodes", id], undefined]),
  ];
}

export function linkId({ key, from, port, to }: Link): string {
  return JSON.stringify([key, from, port, to]);
}

/** Gives each link the end that `end` names for it, or drops it. */
export function relink(nodes: Nodes, end: (link: Link) => string | undefined): Change[] {
  return Object.entries(nodes).flatMap(([from, node]) =>
    LINK_KEYS.flatMap((key) => {
      const before = Object.entries(linksByPort(node, key));
      const after = before.map(([port, ids]) => [
        port,
        ids.flatMap((to) => end({ key, from, port, to }) ?? []),
      ]);
      const same = JSON.stringify(before) === JSON.stringify(after);
      return same ? [] : [formatLinks(nodes, from, key, Object.fromEntries(after))];
    }),
  );
}

/** Writes links in the shortest form, but keeps a list that the author wrote. */
function formatLinks(nodes: Nodes, id: string, key: Link["key"], ports: Record<string, string[]>) {
  const old = getOwn(nodes, id)?.[key];
  const entries = Object.entries(ports)
    .filter(([, ids]) => ids.length)
    .map(([port, ids]) => {
      const was = isRecord(old) ? old[port] : old;
      if (JSON.stringify(idsOf(was)) === JSON.stringify(ids)) return [port, was] as const;
      const isList = port === "tools" || Array.isArray(was);
      return [port, ids.length > 1 || isList ? ids : ids[0]] as const;
    });
  const [first, second] = entries;
  const isPlain = key === "next" && !second && first?.[0] === DEFAULT_PORT;
  const value = isPlain ? first[1] : first && Object.fromEntries(entries);
  return [["nodes", id, key], value] as Change;
}

/**
 * Renames a node, for `rewrite`. It keeps its place in the file; links and placeholders follow it.
 */
export function renameNode(document: Document, from: string, to: string) {
  const nodes = nodesIn(document);
  const named = /^[^.[\]{}?"\s]([^.[\]{}?"]*[^.[\]{}?"\s])?$/.test(to);
  const placeholder =
    /\{(?:input|last_output|event|outputs|state|run|item|args)(?:"(?:[^"\\\n]|\\.)*"|[^{}\n"])*\}/g;
  // A default in quotes is matched whole, so that nothing inside it is.
  const output =
    /\?\? *(?:"(?:[^"\\\n]|\\.)*"|'[^'\n]*')|(?<=^\{|\?\? *)outputs(?:\.([^.[\]{}?"\n]+?)(?= *[.[}?])|\[(\d+|"(?:[^"\\\n]|\\.)*")\])/g;
  const follow = (whole: string, dotted?: string, key?: string) =>
    dotted?.trim() === from || key === from || key === JSON.stringify(from)
      ? `outputs${named ? `.${to}` : `[${JSON.stringify(to)}]`}`
      : whole;
  const texts = (value: unknown, path: Path): Change[] => {
    if (typeof value === "string") {
      const text = value.replace(placeholder, (found) => found.replace(output, follow));
      return text === value ? [] : [[path, text]];
    }
    if (Array.isArray(value)) return value.flatMap((item, at) => texts(item, [...path, at]));
    const entries = Object.entries(isRecord(value) ? value : {});
    return entries.flatMap(([key, item]) => texts(item, [...path, key]));
  };
  apply(document, [
    ...relink(nodes, (each) => (each.to === from ? to : each.to)),
    ...texts(nodes, ["nodes"]),
  ]);
  renameIn(document, ["nodes"], from, to);
}

export type LinkError = "itself" | "twice" | "trigger" | "resource" | "cycle" | "kind" | "full";

/** Why a link cannot be made. The server has the last word, when the draft is saved. */
export function linkErrorOf(nodes: Nodes, catalog: Catalog, wanted: Link): LinkError | undefined {
  const { key, from, port, to } = wanted;
  const target = blockOf(nodes, catalog, to);
  const present = targetsOf(nodes, wanted);
  if (from === to) return "itself";
  if (present.includes(to)) return "twice";
  if (key === "uses") {
    const input = getOwn(blockOf(nodes, catalog, from)?.inputs ?? {}, port);
    if (!input || !target?.is_resource || target.kind !== input.kind) return "kind";
    const count = present.filter((id) => getOwn(nodes, id)).length;
    return count >= (input.most ?? Number.POSITIVE_INFINITY) ? "full" : undefined;
  }
  if (target?.is_resource) return "resource";
  if (target?.kind === "trigger") return "trigger";
  return !target?.ports.includes(LOOP_PORT) && leadsTo(nodes, to, from) ? "cycle" : undefined;
}

function leadsTo(nodes: Nodes, start: string, goal: string): boolean {
  const reached = new Set([start]);
  for (const id of reached) {
    for (const [port, ids] of Object.entries(linksByPort(getOwn(nodes, id), "next"))) {
      if (port !== LOOP_PORT) for (const each of ids) reached.add(each);
    }
  }
  return reached.has(goal);
}
