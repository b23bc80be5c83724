/** The context, props and hooks that the controls of one node's form share. */
import { createContext, use, useState } from "react";
import { isRecord } from "../../api/json";
import type { Aria } from "../../ui/inputs";
import type { Catalog } from "../catalog";
import { type Path, useDraft } from "../draft";
import { isNumber } from "../yamlNumbers";
import type { Definitions, Schema } from "./schema";

export type NodeForm = {
  id: string;
  catalog: Catalog;
  definitions: Definitions;
  set: (path: Path, value: unknown, typing?: boolean) => void;
};

export const FormContext = createContext<NodeForm | undefined>(undefined);

export function useForm(): NodeForm {
  return use(FormContext) as NodeForm;
}

export type ControlProps = {
  schema: Schema;
  path: Path;
  value: unknown;
  label: string;
  required?: boolean;
  /** In a list or a map, where an emptied value keeps its place. */
  isItem?: boolean;
  /** The object that holds it, and the schemas of all its settings. */
  around?: Record<string, unknown>;
  siblings?: Record<string, Schema>;
  aria?: Aria;
};

export type FieldMessage = { setting: string; message: string; tone: "bad" | "warn" };

/** The errors and warnings about one node's settings. */
export function useFieldMessages(id: string): FieldMessage[] {
  const errors = useDraft((each) => each.errors);
  const warnings = useDraft((each) => each.warnings);
  return [...errors, ...warnings]
    .filter((finding) => finding.node === id)
    .map((finding) => ({
      setting: finding.setting ?? "",
      message: finding.message,
      tone: errors.includes(finding) ? "bad" : "warn",
    }));
}

export function isUnder({ setting }: FieldMessage, path: Path): boolean {
  return `${setting}.`.startsWith(`${path.join(".")}.`);
}

/** A text that is the same for equal values, whatever the order of their keys. */
function fingerprint(value: unknown): string {
  const plain = isNumber(value) ? value.value : value;
  if (Array.isArray(plain)) return `[${plain.map(fingerprint)}]`;
  if (!isRecord(plain))
    return typeof plain === "string" ? JSON.stringify(plain) : `${plain ?? null}`;
  const entries = Object.entries(plain).filter(([, each]) => each !== undefined);
  return `{${entries.map(([key, each]) => fingerprint(key) + fingerprint(each)).sort()}}`;
}

/** Keeps what is being typed, such as `1.`, for as long as the value is the one that it gave. */
export function useTypedText<Typed>(value: unknown, show: () => Typed) {
  const [held, hold] = useState<{ typed: Typed; gave: string }>();
  const typed = held?.gave === fingerprint(value) ? held.typed : show();
  return [
    typed,
    (next: Typed, gave: unknown) => hold({ typed: next, gave: fingerprint(gave) }),
  ] as const;
}
