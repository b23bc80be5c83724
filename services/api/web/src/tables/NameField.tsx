import type { ComponentProps } from "react";
import { Field } from "../ui/controls";
import { useWords } from "./words";

export function NameField(input: ComponentProps<"input">) {
  const words = useWords();
  return (
    <Field label={words.name} hint={words.nameHint}>
      <input
        name="name"
        required
        autoComplete="off"
        pattern="[A-Za-z0-9][A-Za-z0-9_.\-]{0,99}"
        title={words.nameHint}
        {...input}
      />
    </Field>
  );
}
