import { CircleAlert, CircleCheck, TriangleAlert } from "lucide-react";
import type { Schemas } from "../api/client";
import { useDraft } from "./draft";
import { own } from "./links";
import { showNode } from "./view";
import { useWords } from "./words";

export function textOf({ setting, message }: Schemas["Finding"]): string {
  if (!setting || setting === "nodes") return message;
  return `${setting}${/^(is|has|should|needs|takes) /.test(message) ? "" : ":"} ${message}`;
}

/** The draft's errors and warnings. Each leads to its node. */
export function Findings({ onGo }: { onGo?: () => void }) {
  const words = useWords();
  const { errors, warnings, nodes } = useDraft();
  if (!errors.length && !warnings.length) {
    return (
      <p className="callout good row">
        <CircleCheck />
        {words.noProblems}
      </p>
    );
  }
  return (
    <ul className="findings">
      {[...errors, ...warnings].map((finding) => {
        const { node } = finding;
        const isError = errors.includes(finding);
        const go = () => {
          onGo?.();
          showNode(node as string);
        };
        return (
          <li key={JSON.stringify(finding)} className={isError ? "bad" : "warn"}>
            {isError ? <CircleAlert /> : <TriangleAlert />}
            <span className="grow">
              {node && own(nodes, node) && (
                <button type="button" onClick={go}>
                  {node}
                </button>
              )}
              {textOf(finding)}
              {finding.line && <span className="muted">{` (${words.line(finding.line)})`}</span>}
            </span>
          </li>
        );
      })}
    </ul>
  );
}
