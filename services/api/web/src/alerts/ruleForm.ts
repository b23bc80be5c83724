/** A rule as its form holds it: texts, which are read when it is saved. */
import { formatAmount, parseAmount } from "../ui/amounts";
import type { useMessages } from "./messages";
import type { Rule } from "./queries";

type Messages = ReturnType<typeof useMessages>;
export type Condition = keyof Messages["conditions"];
export type Unit = keyof Messages["units"];
export type Typed = { text: string; unit: Unit };

export type Setting = {
  key: keyof Messages["settings"];
  kind: "duration" | "amount" | "percent" | (keyof Messages["choices"])[];
  usual?: number | string;
  /** It may be left empty, if another of its condition is not. */
  optional?: boolean;
};

export const SETTINGS: Record<Condition, Setting[]> = {
  failure_rate: [
    { key: "threshold", kind: "percent", usual: 0.2 },
    { key: "window", kind: "duration", usual: 900 },
    { key: "least_runs", kind: "amount", usual: 5 },
  ],
  backlog: [
    { key: "age", kind: "duration", usual: 900, optional: true },
    { key: "size", kind: "amount", optional: true },
  ],
  connection: [{ key: "down_for", kind: "duration", usual: 60 }],
  old_approvals: [{ key: "age", kind: "duration", usual: 86400 }],
  silence: [
    { key: "of", kind: ["successes", "runs"], usual: "successes" },
    { key: "after", kind: "duration", usual: 3600 },
  ],
  spend: [
    { key: "period", kind: ["day", "month"], usual: "day" },
    { key: "cost", kind: "amount", optional: true },
    { key: "tokens", kind: "amount", optional: true },
  ],
};

export const CONDITIONS = Object.keys(SETTINGS) as Condition[];
export const NEW_RULE: Rule = { failure_rate: {}, backlog: {}, connection: {}, old_approvals: {} };

const SECONDS: Record<Unit, number> = { d: 86400, h: 3600, m: 60, s: 1 };

export function typedDuration(seconds: number): Typed {
  const whole = Object.entries(SECONDS).find(([, size]) => seconds > 0 && seconds % size === 0);
  const [unit, size] = whole ?? ["s", 1];
  return { text: formatAmount(seconds / size), unit: unit as Unit };
}

export const secondsOf = ({ text, unit }: Typed) => parseAmount(text) * SECONDS[unit];

function typedValue({ kind }: Setting, value: unknown): Typed {
  if (typeof value !== "number") return { text: String(value ?? ""), unit: "m" };
  if (kind === "duration") return typedDuration(value);
  // 0.07 * 100 is not 7.
  const shown = kind === "percent" ? Number((value * 100).toFixed(6)) : value;
  return { text: formatAmount(shown), unit: "m" };
}

function valueFrom({ kind }: Setting, typed: Typed): unknown {
  if (!typed.text.trim()) return null;
  if (kind === "duration") return secondsOf(typed);
  if (kind === "percent") return parseAmount(typed.text) / 100;
  return kind === "amount" ? parseAmount(typed.text) : typed.text;
}

export type ConditionForm = { on: boolean; typed: Typed[] };

export function conditionForms(rule: Rule): Record<Condition, ConditionForm> {
  const forms = CONDITIONS.map((name) => {
    const stored: Record<string, unknown> = rule[name] ?? {};
    const typed = SETTINGS[name].map((each) =>
      typedValue(each, each.key in stored ? stored[each.key] : each.usual),
    );
    return [name, { on: Boolean(rule[name]), typed }];
  });
  return Object.fromEntries(forms);
}

/** The conditions as the API takes them. Throws what is missing, in the reader's words. */
export function conditionsOf(forms: Record<Condition, ConditionForm>, messages: Messages) {
  if (!CONDITIONS.some((name) => forms[name].on)) throw new Error(messages.needsCondition);
  const conditions = CONDITIONS.map((name) => {
    if (!forms[name].on) return [name, null];
    const values = SETTINGS[name].map(
      (each, at) => [each, valueFrom(each, forms[name].typed[at] as Typed)] as const,
    );
    const limits = values.filter(([each]) => each.optional);
    if (limits.length && limits.every(([, value]) => value === null)) {
      throw new Error(messages.needsLimit(messages.conditions[name]));
    }
    return [name, Object.fromEntries(values.map(([each, value]) => [each.key, value]))];
  });
  return Object.fromEntries(conditions) as Pick<Rule, Condition>;
}
