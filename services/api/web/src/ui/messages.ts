/** Defines messages in English and French, and formats numbers and times for the reader. */
import { useMemo } from "react";
import { usePreferences } from "./preferences";

/**
 * Makes a hook that gives these messages in the reader's language; its `now` works outside a
 * component. The type checker refuses a French set that lacks one.
 */
export function defineMessages<Messages>(en: Messages, fr: NoInfer<Messages>) {
  const messages = { en, fr };
  // biome-ignore lint/correctness/noComponentHookFactories: called once, as a module loads
  function useMessages(): Messages {
    return messages[usePreferences((each) => each.language)];
  }
  return Object.assign(useMessages, {
    now: (): Messages => messages[usePreferences.getState().language],
  });
}

export const useCommonMessages = defineMessages(
  {
    cancel: "Cancel",
    close: "Close",
    copied: "Copied",
    copy: "Copy",
    delete: "Delete",
    escapeAgain: "Press Escape again to close this and lose what you typed.",
    leave: "Leave",
    leaveHint: "Your last changes are not saved, and will be lost.",
    leaveTitle: "Leave without saving?",
    loading: "Loading…",
    more: "Show more",
    notAnAmount: (text: string) => `“${text}” is not a clear amount. Write it as 1200 or 12.50.`,
    oldBrowser: "This browser would round a long number here. Update it, or use another.",
    tooLargeForProxy: "The proxy in front of Sabar refused this as too large.",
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
    escapeAgain: "Appuyez de nouveau sur Échap pour fermer et perdre votre saisie.",
    leave: "Quitter",
    leaveHint: "Vos derniers changements ne sont pas enregistrés et seront perdus.",
    leaveTitle: "Quitter sans enregistrer ?",
    loading: "Chargement…",
    more: "Afficher plus",
    notAnAmount: (text) => `« ${text} » n’est pas un montant clair. Écrivez 1200 ou 12,50.`,
    oldBrowser: "Ce navigateur arrondirait un nombre long. Mettez-le à jour, ou changez-en.",
    tooLargeForProxy: "Le proxy placé devant Sabar a refusé cet envoi, trop volumineux.",
    retry: "Réessayer",
    save: "Enregistrer",
    unknown: "inconnu",
    unreachable: "Sabar est injoignable. Vérifiez la connexion, puis réessayez.",
  },
);

export const commonMessages = useCommonMessages.now;

const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
] as const;

export function useFormats() {
  const language = usePreferences((each) => each.language);
  const { unknown } = useCommonMessages();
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
    const days = new Intl.DateTimeFormat(language, { dateStyle: "long", timeZone: "UTC" });
    const relative = new Intl.RelativeTimeFormat(language, { numeric: "auto" });
    const unitOf = (seconds: number) => UNITS.find(([, size]) => Math.abs(seconds) >= size);
    return {
      number: (value: number) => whole.format(value),
      figure: (value: number) => figures.format(value),
      cost: (value: number | null | undefined) =>
        value == null ? unknown : (value > 0 && value < 0.1 ? cents : dollars).format(value),
      time: (at: string) => dates.format(new Date(at)),
      day: (date: string) => days.format(new Date(date)),
      ago(at: string) {
        const seconds = (Date.parse(at) - Date.now()) / 1000;
        const [unit, size] = unitOf(seconds) ?? UNITS[3];
        return relative.format(Math.round(seconds / size), unit);
      },
      duration(seconds: number) {
        const amount = (unit: string, value: number, maximumFractionDigits = 0) =>
          numbers({ style: "unit", unit, maximumFractionDigits }).format(value);
        if (seconds < 0.9995) return amount("millisecond", seconds * 1000);
        if (seconds < 59.95) return amount("second", seconds, 1);
        // Two whole units, as in "2 hr 21 min": nobody reads 2.35 hours.
        const rounded = Math.round(seconds);
        const at = UNITS.findIndex(([, size]) => rounded >= size);
        const [[unit, size], [lesser, lesserSize] = UNITS[3]] = [
          UNITS[at] ?? UNITS[2],
          UNITS[at + 1],
        ];
        const [first, rest] = [
          Math.floor(rounded / size),
          Math.floor((rounded % size) / lesserSize),
        ];
        return amount(unit, first) + (rest ? ` ${amount(lesser, rest)}` : "");
      },
    };
  }, [language, unknown]);
}
