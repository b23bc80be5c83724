/**
 * Keeps text that was typed but is not in the draft. It outlives its field, and blocks publishing.
 */
import { useEffect, useRef } from "react";
import { create } from "zustand";
import { type Path, rawValueAt, useDraft } from "./draft";

/** A setting of a node or, with no `node`, the YAML view. */
export type TextLocation = { node?: string; path: Path; label: string };
export type UnappliedText = TextLocation & {
  text: string;
  fault: string;
  /** What the draft held there when the text was typed. */
  base: string;
};

export const useUnapplied = create<{ texts: UnappliedText[] }>(() => ({ texts: [] }));

export const hasUnapplied = () => useUnapplied.getState().texts.length > 0;

export function keepUnapplied(unapplied: UnappliedText, replaced?: UnappliedText) {
  const others = useUnapplied.getState().texts.filter((each) => each !== replaced);
  useUnapplied.setState({ texts: [...others, unapplied] });
}

export function dropUnapplied(unapplied: UnappliedText | undefined) {
  const { texts } = useUnapplied.getState();
  if (unapplied) useUnapplied.setState({ texts: texts.filter((each) => each !== unapplied) });
}

export function followRename(from: string, to: string) {
  const { texts } = useUnapplied.getState();
  useUnapplied.setState({
    texts: texts.map((each) => (each.node === from ? { ...each, node: to } : each)),
  });
}

/**
 * Tracks an editor's keystrokes, and gives its text from before the current line was touched. A
 * syntax error reverts to that, or the words typed before it would stay as a cut-off sentence.
 */
export function useCheckpoint() {
  const last = useRef({ line: -1, typed: "", checkpoint: "" });
  useEffect(() => {
    // What the author left as it was is whole.
    const end = () => Object.assign(last.current, { line: -1 });
    addEventListener("focusout", end);
    return () => removeEventListener("focusout", end);
  }, []);
  return (before: string, typed: string, applied: string) => {
    const old = before.split("\n");
    const line = typed.split("\n").findIndex((each, at) => each !== old[at]);
    const goesOn = before === last.current.typed && line >= 0 && line === last.current.line;
    const checkpoint = goesOn && before === applied ? last.current.checkpoint : applied;
    last.current = { line, typed, checkpoint };
    return checkpoint;
  };
}

const settingAt = (node: string, path: Path) =>
  JSON.stringify(rawValueAt(node, path), bigintReplacer) ?? "";
const bigintReplacer = (_: string, value: unknown) =>
  typeof value === "bigint" ? `${value}` : value;

/** The text that waits in a setting's field. Once the setting has changed, only the bar lists it. */
export function useUnappliedAt(node: string, path: Path): UnappliedText | undefined {
  const { texts } = useUnapplied();
  const here = texts.filter((each) => each.node === node && `${each.path}` === `${path}`);
  return useDraft(() => here.find((each) => each.base === settingAt(node, path)));
}

type Field = Required<TextLocation> & {
  /** The text of what the draft holds. */
  applied: string;
  faultOf: (text: string) => string | undefined;
  apply: (text: string) => void;
};

/** Manages a setting's field whose text can be invalid. Gives what to show, and its `onChange`. */
export function useAppliedText({ applied, faultOf, apply, ...place }: Field) {
  const held = useUnappliedAt(place.node, place.path);
  const checkpointOf = useCheckpoint();
  const text = held?.text ?? applied;
  const onChange = (typed: string) => {
    const checkpoint = checkpointOf(text, typed, applied);
    const fault = faultOf(typed);
    if (!fault) {
      apply(typed);
      return dropUnapplied(held);
    }
    if (checkpoint !== applied) apply(checkpoint);
    keepUnapplied({ ...place, text: typed, fault, base: settingAt(place.node, place.path) }, held);
  };
  return { text, fault: held?.fault, onChange };
}
