/** A field's side of the text that is not in the draft. */
import { Undo2 } from "lucide-react";
import { useEffect } from "react";
import { Button } from "../../ui/controls";
import type { Path } from "../draft";
import {
  hold,
  release,
  type Unapplied,
  useAppliedText,
  useUnapplied,
  useUnappliedAt,
} from "../unapplied";
import { useForm } from "./form";
import { useWords } from "./words";

/** A name is no setting, so its text waits beside the setting that it names. */
export const namePath = (path: Path): Path => [...path, "#name"];

const isWithin = (each: Unapplied, node: string, path: Path) =>
  each.node === node && path.every((key, at) => key === each.path[at]);

/** The text that waits at `path`, with the control that it was typed in. */
export function useWaiting(path: Path): (Unapplied & { control?: string }) | undefined {
  return useUnappliedAt(useForm().id, path);
}

/** Tells whether a text waits in a setting, or inside it. */
export function useWaitsIn() {
  const { id } = useForm();
  const { texts } = useUnapplied();
  return (path: Path) => texts.some((each) => isWithin(each, id, path));
}

/** What is removed takes the texts that wait in it along. */
export function discardIn(node: string, path: Path) {
  for (const each of useUnapplied.getState().texts) if (isWithin(each, node, path)) release(each);
}

/** The texts that wait in a setting follow it to its new place, which is as deep. */
export function moveWaiting(node: string, from: Path, to: Path) {
  for (const each of useUnapplied.getState().texts) {
    if (isWithin(each, node, from))
      hold({ ...each, path: [...to, ...each.path.slice(to.length)] }, each);
  }
}

/** For an item that leaves a list, so that those after it move up. */
export function dropWaiting(node: string, list: Path, at: number, length: number) {
  discardIn(node, [...list, at]);
  for (let next = at + 1; next < length; next++)
    moveWaiting(node, [...list, next], [...list, next - 1]);
}

type Field = Omit<Parameters<typeof useAppliedText>[0], "node"> & { control?: string };

export function useFieldText(field: Field) {
  const typed = useAppliedText({ ...field, node: useForm().id });
  // A name is free again once the other one has changed.
  useEffect(() => {
    if (typed.fault && !field.faultOf(typed.text)) typed.onChange(typed.text);
  });
  return typed;
}

export function NotApplied({ path }: { path: Path }) {
  const words = useWords();
  const waiting = useWaiting(path);
  if (!waiting) return null;
  return (
    <div className="not-applied">
      <p className="note bad" role="alert">{`${words.notApplied} ${waiting.fault}`}</p>
      <Button className="add" icon={Undo2} onClick={() => release(waiting)}>
        {words.discard}
      </Button>
    </div>
  );
}
