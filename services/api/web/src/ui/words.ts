import { useMemo } from "react";
import { usePreferences } from "./preferences";

/** A hook for one part's texts. The type checker refuses a French set that lacks one. */
export function defineWords<Words>(en: Words, fr: NoInfer<Words>): () => Words {
  // biome-ignore lint/correctness/noComponentHookFactories: called once, as a module loads
  return function useWords() {
    return usePreferences((each) => each.language) === "fr" ? fr : en;
  };
}

export const useCommonWords = defineWords(
  {
    cancel: "Cancel",
    close: "Close",
    copied: "Copied",
    copy: "Copy",
    delete: "Delete",
    loading: "Loading…",
    more: "Show more",
    retry: "Try again",
    save: "Save",
    unknown: "unknown",
    unreachable: "Sabar cannot be reached. Check the connection, and try again.",
  },
  {
    cancel: "Annuler",
    close: "Fermer",
    copied: "Copié",
    copy: "Copier",
    delete: "Supprimer",
    loading: "Chargement…",
    more: "Afficher plus",
    retry: "Réessayer",
    save: "Enregistrer",
    unknown: "inconnu",
    unreachable: "Sabar est injoignable. Vérifiez la connexion, puis réessayez.",
  },
);

const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
] as const;

export function useFormats() {
  const language = usePreferences((each) => each.language);
  const { unknown } = useCommonWords();
  return useMemo(() => {
    const numbers = (options: Intl.NumberFormatOptions) => new Intl.NumberFormat(language, options);
    const whole = numbers({});
    const figures = numbers({
      maximumFractionDigits: 2,
      maximumSignificantDigits: 2,
      roundingPriority: "morePrecision",
    });
    const dollars = numbers({ style: "currency", currency: "USD" });
    const cents = numbers({ style: "currency", currency: "USD", maximumSignificantDigits: 2 });
    const dates = new Intl.DateTimeFormat(language, { dateStyle: "medium", timeStyle: "medium" });
    const relative = new Intl.RelativeTimeFormat(language, { numeric: "auto" });
    const unitOf = (seconds: number) => UNITS.find(([, size]) => Math.abs(seconds) >= size);
    return {
      number: (value: number) => whole.format(value),
      figure: (value: number) => figures.format(value),
      cost: (value: number | null | undefined) =>
        value == null ? unknown : (value > 0 && value < 0.1 ? cents : dollars).format(value),
      time: (at: string) => dates.format(new Date(at)),
      ago(at: string) {
        const seconds = (Date.parse(at) - Date.now()) / 1000;
        const [unit, size] = unitOf(seconds) ?? UNITS[3];
        return relative.format(Math.round(seconds / size), unit);
      },
      duration(seconds: number) {
        const [unit, size] = unitOf(seconds) ?? ["millisecond", 0.001];
        return numbers({ style: "unit", unit, maximumSignificantDigits: 3 }).format(seconds / size);
      },
    };
  }, [language, unknown]);
}
