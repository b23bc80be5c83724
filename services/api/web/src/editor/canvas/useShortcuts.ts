import { useEffect, useEffectEvent } from "react";
import { redo, undo } from "../draft";

export type Shortcuts = Record<
  "search" | "erase" | "duplicate" | "rename" | "selectAll" | "settings",
  () => void
> & { copy: () => string | undefined; paste: (text: string) => void };

const TYPING = "input, textarea, select, [contenteditable], [role=dialog], [role=menu]";

function isTyping(): boolean {
  return Boolean(document.activeElement?.closest(TYPING) || document.querySelector(".overlay"));
}

function isOnCanvas(): boolean {
  const focused = document.activeElement;
  const isHere = focused === document.body || focused?.closest(".editor-canvas");
  return Boolean(isHere) && !isTyping() && !document.querySelector(".editor-stage > [inert]");
}

export function useShortcuts(on: Shortcuts) {
  const onKey = useEffectEvent((event: KeyboardEvent) => {
    if (isTyping() || event.altKey) return;
    const key = `${event.ctrlKey || event.metaKey ? "mod+" : ""}${event.key.toLowerCase()}`;
    const anywhere = { "mod+z": event.shiftKey ? redo : undo, "mod+y": redo, "mod+k": on.search };
    const isOnChosen = document.activeElement?.matches(".react-flow__node.selected");
    const onCanvas = {
      "/": on.search,
      delete: on.erase,
      backspace: on.erase,
      f2: on.rename,
      "mod+d": on.duplicate,
      "mod+a": on.selectAll,
      enter: isOnChosen ? on.settings : undefined,
    };
    const action = new Map(Object.entries({ ...anywhere, ...(isOnCanvas() && onCanvas) })).get(key);
    if (!action) return;
    event.preventDefault();
    action();
  });
  // These events, unlike the clipboard's own interface, also work on plain HTTP.
  const onClipboard = useEffectEvent((event: ClipboardEvent) => {
    if (!isOnCanvas() || !event.clipboardData) return;
    if (event.type === "paste") return on.paste(event.clipboardData.getData("text/plain"));
    const text = String(getSelection()) ? undefined : on.copy();
    if (!text) return;
    event.preventDefault();
    event.clipboardData.setData("text/plain", text);
    if (event.type === "cut") on.erase();
  });
  useEffect(() => {
    const stop = new AbortController();
    // Before the node sees the key, so that the Enter that selects it does nothing more.
    document.addEventListener("keydown", onKey, { signal: stop.signal, capture: true });
    for (const type of ["copy", "cut", "paste"] as const) {
      document.addEventListener(type, onClipboard, { signal: stop.signal });
    }
    return () => stop.abort();
  }, []);
}
