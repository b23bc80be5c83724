import { create, type StoreApi, type UseBoundStore } from "zustand";
import { persist } from "zustand/middleware";
import { isEmbedded } from "./embedded";

export type Language = "en" | "fr";
export type Theme = "system" | "light" | "dark";
type Preferences = { language: Language; theme: Theme };

const usual = (): Preferences => ({
  language: navigator.language.startsWith("fr") ? "fr" : "en",
  theme: "system",
});

// In a widget, the site chooses them.
export const usePreferences: UseBoundStore<StoreApi<Preferences>> = isEmbedded
  ? create(usual)
  : create<Preferences>()(persist(usual, { name: "sabar.preferences" }));

function applyToPage({ language, theme }: Preferences) {
  document.documentElement.lang = language;
  document.documentElement.dataset.theme = theme;
}

export function followPreferences() {
  applyToPage(usePreferences.getState());
  usePreferences.subscribe(applyToPage);
}
