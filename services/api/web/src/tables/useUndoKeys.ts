import { useEffect } from "react";

/** Handles Ctrl+Z and Ctrl+Y, unless they are meant for a text field or a dialog. */
export function useUndoKeys(travel?: (way: "undo" | "redo") => void) {
  useEffect(() => {
    function onKey(event: KeyboardEvent) {
      const key = event.key.toLowerCase();
      const isShortcut = (event.ctrlKey || event.metaKey) && !event.altKey && /^[yz]$/.test(key);
      if (!isShortcut || (event.target as Element).closest("input, textarea, [role=dialog]"))
        return;
      event.preventDefault();
      travel?.(key === "z" && !event.shiftKey ? "undo" : "redo");
    }
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, [travel]);
}
