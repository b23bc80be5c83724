import { Check, CircleHelp } from "lucide-react";
import type { Schemas } from "../api/client";
import { useWords } from "./words";

/** Green only when nothing is left unchecked. */
export function TestResult({ name, result }: { name: string; result: Schemas["ConnectionTest"] }) {
  const words = useWords();
  const groups = [
    { Icon: Check, lines: result.checked },
    { Icon: CircleHelp, lines: result.unchecked },
  ];
  return (
    <div
      className={`callout ${result.unchecked ? "warn" : "good"}`}
      role="status"
      aria-label={words.result(name)}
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
