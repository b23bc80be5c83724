import { useQuery } from "@tanstack/react-query";
import { MessageCircle } from "lucide-react";
import { type ReactNode, useMemo } from "react";
import { Link } from "react-router";
import { useSession } from "../auth/session";
import { Schedules } from "../schedules/Schedules";
import { CopyButton } from "../ui/controls";
import { Dialog } from "../ui/dialogs";
import { Failure } from "../ui/states";
import { nodesIn, parse, useDraft } from "./draft";
import { Findings } from "./Findings";
import { useSaving } from "./saving";
import { versionQuery } from "./versions";
import { useWords } from "./words";
import type { WorkflowNode } from "./workflow";

const PREFIXES = new Map([
  ["webhook", "hooks"],
  ["mcp_server", "mcp"],
]);

/** Where the published version answers, and what a caller needs there. */
export function Addresses({ onClose }: { onClose: () => void }) {
  const words = useWords();
  const { org, stored } = useSaving();
  const warnings = useDraft((each) => each.warnings.length);
  // The draft may no longer say what is served.
  const live = useQuery(versionQuery(stored.name, stored.version ?? 0));
  const source = live.data?.source ?? "";
  const nodes = useMemo(() => Object.values(nodesIn(parse(source))), [source]);
  const urlOf = ({ type, path }: WorkflowNode) =>
    `/${PREFIXES.get(type)}/${org}/${String(path).replace(/^\/+|\/+$/g, "")}`;
  const chatNode = nodes.find((node) => node.type === "chat_trigger");
  const chat = `${location.origin}/chat/${org}/${stored.name}`;
  // Null when triggers are served apart, at an address that this service was not told.
  const base = stored.trigger_url === "" ? location.origin : (stored.trigger_url ?? "");
  return (
    <Dialog title={words.published(stored.version ?? 0)} onClose={onClose}>
      {warnings > 0 && !stored.changed && (
        <section className="field">
          <h3>{words.publishedWith(words.warnings(warnings))}</h3>
          <Findings onGo={onClose} />
        </section>
      )}
      {live.error && <Failure error={live.error} onRetry={() => live.refetch()} />}
      {stored.chat && (
        <>
          <a className="button primary" href={chat} target="_blank" rel="noreferrer">
            <MessageCircle />
            {words.openChat}
          </a>
          <Address label={words.chatPage} url={chat}>
            {chatNode && (chatNode.audience === "public" ? words.forAnyone : words.forMembers)}
          </Address>
        </>
      )}
      {stored.urls.map((path) => (
        <Address
          key={path}
          label={path.startsWith("/mcp/") ? words.mcp : words.hook}
          url={base + path}
        >
          <Access trigger={nodes.find((node) => urlOf(node) === path)} />
        </Address>
      ))}
      <Schedules workflow={stored} />
      <Address
        label={words.apiRun}
        url={`${location.origin}/api/v1/workflows/${stored.name}/runs`}
      />
    </Dialog>
  );
}

function Access({ trigger }: { trigger: WorkflowNode | undefined }) {
  const words = useWords();
  const { may } = useSession();
  if (!trigger) return null;
  if (trigger.auth === "none") return words.forAnyone;
  if (trigger.auth === "signature") return words.needsSignature(String(trigger.connection));
  return (
    <>
      {`${words.needsKey} `}
      {may("owner") ? <Link to="/settings/keys">{words.makeKey}</Link> : words.askForKey}
    </>
  );
}

function Address({ label, url, children }: { label: string; url: string; children?: ReactNode }) {
  return (
    <div className="field">
      <h3>{label}</h3>
      <div className="row">
        <code className="value grow">{url}</code>
        <CopyButton text={url} />
      </div>
      {children && <small className="muted">{children}</small>}
    </div>
  );
}
