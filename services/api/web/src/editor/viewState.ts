/** The editor's view state: what it shows, as opposed to what it edits. */
import { create } from "zustand";
import { useDraft } from "./draft";

type View = {
  tab: "settings" | "test";
  yaml: boolean;
  /** Once opened, the YAML view stays mounted, so that its caret and its undo history are kept. */
  yamlUsed: boolean;
  /** A node that the canvas is asked to bring into sight and focus. */
  sought?: { id: string };
};

export const useView = create<View>(() => ({
  tab: "settings",
  yaml: false,
  yamlUsed: false,
  sought: undefined,
}));

export function showNode(id: string) {
  useDraft.setState({ selected: [id] });
  useView.setState({ tab: "settings", sought: { id } });
}

export function showYaml() {
  useView.setState({ yaml: true, yamlUsed: true });
}

export const SETTINGS_ID = "editor-settings";

export function focusSettings() {
  useView.setState({ tab: "settings" });
  requestAnimationFrame(() => document.getElementById(SETTINGS_ID)?.focus());
}
