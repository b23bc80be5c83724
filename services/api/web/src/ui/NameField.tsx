import { type SyntheticEvent, useEffect, useRef, useState } from "react";
import { Button, Field } from "./controls";
import { defineMessages } from "./messages";

const useMessages = defineMessages(
  {
    rule: "A name has only unaccented letters, digits, hyphens, underscores and dots, and begins with a letter or a digit.",
    use: (name: string) => `Use ${name}`,
  },
  {
    rule: "Un nom n’a que des lettres sans accent, des chiffres, des tirets, des tirets bas et des points, et commence par une lettre ou un chiffre.",
    use: (name) => `Utiliser ${name}`,
  },
);

const NAME = /^[A-Za-z0-9][\w.-]*$/;
const MAX_LENGTH = 100;

/** The nearest name that the server takes: "My Shop" gives `my-shop`. It may be empty. */
function slugify(text: string): string {
  const unaccented = text.toLowerCase().normalize("NFKD").replace(/\p{M}/gu, "");
  return unaccented
    .replace(/œ/g, "oe")
    .replace(/[^\w.]+/g, "-")
    .replace(/^[^a-z0-9]+|-$/g, "")
    .slice(0, MAX_LENGTH);
}

/** The `name` of a form, for what is named in a URL. It holds `suggested` until it is typed in. */
export function NameField(props: { label: string; hint?: string; suggested?: string }) {
  const messages = useMessages();
  const input = useRef<HTMLInputElement>(null);
  const [typed, setTyped] = useState<string>();
  const name = typed ?? props.suggested ?? "";
  const refusal = name && !NAME.test(name) ? messages.rule : "";
  const offer = refusal && slugify(name);
  useEffect(() => input.current?.setCustomValidity(refusal), [refusal]);
  function accept() {
    setTyped(offer);
    input.current?.focus();
  }
  function refuse(event: SyntheticEvent) {
    if (!refusal) return;
    // The browser's own bubble would cover the offer.
    event.preventDefault();
    input.current?.focus();
  }
  return (
    <>
      <Field label={props.label} hint={refusal || props.hint}>
        <input
          ref={input}
          name="name"
          required
          maxLength={MAX_LENGTH}
          aria-invalid={Boolean(refusal)}
          value={name}
          onInvalid={refuse}
          onChange={(event) => setTyped(event.target.value)}
        />
      </Field>
      {offer && (
        <Button style={{ alignSelf: "start", maxWidth: "100%" }} onClick={accept}>
          <span className="clip">{messages.use(offer)}</span>
        </Button>
      )}
    </>
  );
}
