import { CircleAlert, CircleCheck, TriangleAlert } from "lucide-react";
import { useCallback } from "react";
import type { Schemas } from "../api/client";
import { useCatalog } from "./catalog";
import { useDraft } from "./draft";
import { getOwn } from "./links";
import { useMessages } from "./messages";
import { useLabels } from "./settings/labels";
import { showNode } from "./viewState";

/** Formats a finding, naming its setting as the form does. The keys inside may be the author's. */
export function useFindingText() {
  const messages = useMessages();
  const labels = useLabels();
  const catalog = useCatalog().data;
  return useCallback(
    ({ node, setting, message: written }: Schemas["Finding"]) => {
      const type = getOwn(useDraft.getState().nodes, node ?? "")?.type;
      const settings = getOwn(catalog ?? {}, type ?? "")?.schema.properties ?? {};
      const message = written.replace(/`(\w+)`/g, (quoted, key: string) =>
        Object.hasOwn(settings, key) ? messages.quoted(labels.setting(key)) : quoted,
      );
      if (!setting || setting === "nodes") return message;
      const [key = "", ...inner] = setting.replace(/^uses\./, "").split(".");
      return messages.finding([labels.setting(key), ...inner].join(" › "), message);
    },
    [messages, labels, catalog],
  );
}

/** The draft's errors and warnings. Each leads to its node. */
export function Findings({ onGo }: { onGo?: () => void }) {
  const messages = useMessages();
  const textOf = useFindingText();
  const { errors, warnings, nodes } = useDraft();
  if (!errors.length && !warnings.length) {
    return (
      <p className="callout good row">
        <CircleCheck />
        {messages.noProblems}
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
              {node && getOwn(nodes, node) && (
                <button type="button" onClick={go}>
                  {node}
                </button>
              )}
              {textOf(finding)}
              {finding.line && <span className="muted">{` (${messages.line(finding.line)})`}</span>}
            </span>
          </li>
        );
      })}
    </ul>
  );
}
