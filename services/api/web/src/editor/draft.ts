/** The store of the draft being edited, with its undo history. */
import type { Document } from "yaml";
import { create } from "zustand";
import type { Schemas } from "../api/client";
import type { Nodes } from "./workflow";
import { apply, type Change, nodesIn, type Path, parse, print } from "./yamlDocument";
import { toRawValue } from "./yamlNumbers";

export { type Change, nodesIn, type Path, parse } from "./yamlDocument";

export type Progress = Record<string, Schemas["StepView"]["status"] | "waiting">;

type Draft = {
  name: string;
  /** The file. Edits are made in it, so that its comments and its order stay. */
  source: string;
  /** A node that did not change stays the same object. */
  nodes: Nodes;
  past: string[];
  future: string[];
  selected: string[];
  errors: Schemas["Finding"][];
  warnings: Schemas["Finding"][];
  /** Of the test run, by node. */
  progress: Progress;
  readOnly: boolean;
};

const EMPTY = { past: [], future: [], selected: [], errors: [], warnings: [], progress: {} };
const MAX_UNDOS = 200;
const MERGE_MS = 1500;

export const useDraft = create<Draft>(() => ({
  ...EMPTY,
  name: "",
  source: "",
  nodes: {},
  readOnly: true,
}));

let file: Document = parse("");
let lastEdit = { group: "", at: 0 };

export function openDraft(
  name: string,
  source: string,
  readOnly: boolean,
  selected: string[] = [],
) {
  file = parse(source);
  lastEdit = { group: "", at: 0 };
  const nodes = nodesIn(file);
  const kept = selected.filter((id) => Object.hasOwn(nodes, id));
  useDraft.setState({ ...EMPTY, name, source, nodes, readOnly, selected: kept });
}

/** A setting of a node, with its numbers as they are spelled in the file. */
export function rawValueAt(id: string, path: Path): unknown {
  const inside = (value: unknown, key: Path[number]) => (value as Record<string, unknown>)?.[key];
  return path.reduce(inside, toRawValue(file.getIn(["nodes", id], true), file));
}

/**
 * Applies changes as one undo step. Quick edits in one `group`, such as a field's keystrokes, share
 * a step.
 */
export function edit(changes: Change[], group = "") {
  if (changes.length) rewrite((document) => apply(document, changes), group);
}

/**
 * Edits the YAML document directly. For what `edit` cannot say, such as renaming a key in place.
 */
export function rewrite(change: (document: Document) => void, group = "") {
  const { readOnly, source } = useDraft.getState();
  if (readOnly) return;
  try {
    change(file);
    const printed = print(file);
    file = parse(printed);
    commit(printed, group);
  } catch (error) {
    // Half a change must not go out with the next one.
    file = parse(source);
    throw error;
  }
}

/** Replaces the whole file, as an import or a rollback does. It can be undone like any edit. */
export function replaceSource(source: string, group = "") {
  if (useDraft.getState().readOnly) return;
  file = parse(source);
  commit(source, group);
}

/** Takes back the edits made since `source`, so that Undo does not lead to them. */
export function revertTo(source: string) {
  const { past } = useDraft.getState();
  const at = past.lastIndexOf(source);
  restore(source, at < 0 ? past : past.slice(0, at), []);
}

export function undo() {
  const { past, future, source } = useDraft.getState();
  if (past.length) restore(past.at(-1) as string, past.slice(0, -1), [...future, source]);
}

export function redo() {
  const { past, future, source } = useDraft.getState();
  if (future.length) restore(future.at(-1) as string, [...past, source], future.slice(0, -1));
}

function restore(source: string, past: string[], future: string[]) {
  file = parse(source);
  lastEdit = { group: "", at: 0 };
  updateStore(source, past, future);
}

function commit(source: string, group: string) {
  const { past, source: before } = useDraft.getState();
  if (source === before) return;
  const merges = group !== "" && group === lastEdit.group && Date.now() - lastEdit.at < MERGE_MS;
  lastEdit = { group, at: Date.now() };
  updateStore(source, merges ? past : [...past.slice(-MAX_UNDOS), before], []);
}

function updateStore(source: string, past: string[], future: string[]) {
  const state = useDraft.getState();
  const nodes = nodesIn(file, state.nodes);
  const selected = state.selected.filter((id) => Object.hasOwn(nodes, id));
  useDraft.setState({ source, nodes, past, future, selected });
}
