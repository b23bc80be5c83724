import type { ComponentProps } from "react";
import { Field } from "../ui/controls";
import { useMessages } from "./messages";

export function NameField(input: ComponentProps<"input">) {
  const messages = useMessages();
  return (
    <Field label={messages.name} hint={messages.nameHint}>
      <input
        name="name"
        required
        autoComplete="off"
        pattern="[A-Za-z0-9][A-Za-z0-9_.\-]{0,99}"
        title={messages.nameHint}
        {...input}
      />
    </Field>
  );
}
