import { create } from "zustand";
import { persist } from "zustand/middleware";

export type Language = "en" | "fr";
export type Theme = "system" | "light" | "dark";
type Preferences = { language: Language; theme: Theme };

export const usePreferences = create<Preferences>()(
  persist(
    (): Preferences => ({
      language: navigator.language.startsWith("fr") ? "fr" : "en",
      theme: "system",
    }),
    { name: "sabar.preferences" },
  ),
);

function applyToPage({ language, theme }: Preferences) {
  document.documentElement.lang = language;
  document.documentElement.dataset.theme = theme;
}

export function followPreferences() {
  applyToPage(usePreferences.getState());
  usePreferences.subscribe(applyToPage);
}
