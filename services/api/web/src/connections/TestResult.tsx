import { Check, CircleHelp } from "lucide-react";
import type { Schemas } from "../api/client";
import { useMessages } from "./messages";

/** Shows what a connection's test checked. Green only when nothing is left unchecked. */
export function TestResult({ name, result }: { name: string; result: Schemas["ConnectionTest"] }) {
  const messages = useMessages();
  const groups = [
    { Icon: Check, lines: result.checked },
    { Icon: CircleHelp, lines: result.unchecked },
  ];
  return (
    <div
      className={`callout ${result.unchecked ? "warn" : "good"}`}
      role="status"
      aria-label={messages.result(name)}
    >
      {groups.flatMap(({ Icon, lines }) =>
        (lines ?? []).map((line) => (
          <p key={line} className="row">
            <Icon />
            <span className="grow">{line}</span>
          </p>
        )),
      )}
    </div>
  );
}
