import { useEffect, useRef } from "react";
import { useUnsaved } from "../ui/UnsavedGuard";

type EditorProps = {
  label: string;
  initial: string;
  readOnly: boolean;
  /** With no text, it was cancelled. With no move, the focus has gone elsewhere. */
  onDone: (text: string | undefined, move?: [number, number]) => unknown;
};

export function CellEditor({ label, initial, readOnly, onDone }: EditorProps) {
  const field = useRef<HTMLTextAreaElement>(null);
  const ended = useRef(false);
  useEffect(() => {
    field.current?.focus();
    field.current?.setSelectionRange(initial.length, initial.length);
  }, [initial]);
  const end: typeof onDone = (text, move) => {
    if (ended.current) return;
    ended.current = true;
    return onDone(text, move);
  };
  useUnsaved({
    isUnsaved: () => !readOnly && !ended.current,
    save: async () => end(field.current?.value),
  });
  return (
    <textarea
      ref={field}
      aria-label={label}
      defaultValue={initial}
      readOnly={readOnly}
      // Going to another window is not leaving the cell.
      onBlur={(event) => document.hasFocus() && end(event.target.value)}
      onKeyDown={(event) => {
        const { value } = event.currentTarget;
        if (event.nativeEvent.isComposing) return;
        if (event.key === "Escape") end(undefined, [0, 0]);
        else if (event.key === "Tab") end(value, [0, event.shiftKey ? -1 : 1]);
        else if (event.key === "Enter" && !event.shiftKey) end(value, [1, 0]);
        else return;
        event.preventDefault();
      }}
    />
  );
}
