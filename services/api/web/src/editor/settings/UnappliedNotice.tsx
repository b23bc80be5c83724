/** Shows and manages, in a field, text that was typed but is not in the draft. */
import { Undo2 } from "lucide-react";
import { useEffect } from "react";
import { Button } from "../../ui/controls";
import type { Path } from "../draft";
import {
  dropUnapplied,
  keepUnapplied,
  type UnappliedText,
  useAppliedText,
  useUnapplied,
  useUnappliedAt,
} from "../unappliedText";
import { useForm } from "./formContext";
import { useMessages } from "./messages";

/**
 * The path under which a name's unapplied text is kept. A name is no setting, so its text waits
 * beside the setting that it names.
 */
export const namePath = (path: Path): Path => [...path, "#name"];

const isWithin = (each: UnappliedText, node: string, path: Path) =>
  each.node === node && path.every((key, at) => key === each.path[at]);

/** The unapplied text at `path`, with the control that it was typed in. */
export function useUnappliedField(path: Path): (UnappliedText & { control?: string }) | undefined {
  return useUnappliedAt(useForm().id, path);
}

/** Tells whether a setting, or anything inside it, has unapplied text. */
export function useHasUnappliedIn() {
  const { id } = useForm();
  const { texts } = useUnapplied();
  return (path: Path) => texts.some((each) => isWithin(each, id, path));
}

/** Discards the unapplied texts inside a setting that is removed. */
export function discardUnappliedIn(node: string, path: Path) {
  for (const each of useUnapplied.getState().texts)
    if (isWithin(each, node, path)) dropUnapplied(each);
}

/** Moves a setting's unapplied texts to its new path, which is as deep. */
export function moveUnapplied(node: string, from: Path, to: Path) {
  for (const each of useUnapplied.getState().texts) {
    if (isWithin(each, node, from))
      keepUnapplied({ ...each, path: [...to, ...each.path.slice(to.length)] }, each);
  }
}

/** Discards the unapplied texts of an item that leaves a list, and moves those after it up. */
export function removeUnappliedItem(node: string, list: Path, at: number, length: number) {
  discardUnappliedIn(node, [...list, at]);
  for (let next = at + 1; next < length; next++)
    moveUnapplied(node, [...list, next], [...list, next - 1]);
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

export function UnappliedNotice({ path }: { path: Path }) {
  const messages = useMessages();
  const waiting = useUnappliedField(path);
  if (!waiting) return null;
  return (
    <div className="not-applied">
      <p className="note bad" role="alert">{`${messages.notApplied} ${waiting.fault}`}</p>
      <Button className="add" icon={Undo2} onClick={() => dropUnapplied(waiting)}>
        {messages.discard}
      </Button>
    </div>
  );
}
