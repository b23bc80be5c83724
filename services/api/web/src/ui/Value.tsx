import { useState } from "react";
import { Button } from "./controls";
import { useCommonMessages } from "./messages";

const INITIAL_LENGTH = 20_000;

/** Formats JSON, escaping characters that are invisible or that reverse the text's direction. */
export function exactJson(value: unknown): string {
  return (JSON.stringify(value, null, 2) ?? "").replace(/[\p{Cf}\p{Zl}\p{Zp}]/gu, (sign) =>
    sign.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
  );
}

/** Shows text or JSON from a run, as text. A long one is shown a part at a time. */
export function Value({ value, label }: { value: unknown; label: string }) {
  const messages = useCommonMessages();
  const [shown, setShown] = useState(INITIAL_LENGTH);
  const text = typeof value === "string" ? value : exactJson(value);
  return (
    <>
      {/* biome-ignore lint/a11y: it scrolls, so the keyboard must reach it */}
      <pre className="value" role="group" aria-label={label} tabIndex={0}>
        {text.slice(0, shown)}
      </pre>
      {text.length > shown && <Button onClick={() => setShown(shown * 5)}>{messages.more}</Button>}
    </>
  );
}
