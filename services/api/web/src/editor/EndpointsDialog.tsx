import { useQuery } from "@tanstack/react-query";
import { MessageCircle } from "lucide-react";
import { type ReactNode, useMemo } from "react";
import { Link } from "react-router";
import { useSession } from "../auth/session";
import { Schedules } from "../schedules/Schedules";
import { CopyButton } from "../ui/controls";
import { Dialog } from "../ui/dialogs";
import { ErrorMessage } from "../ui/states";
import { useAutosave } from "./autosave";
import { nodesIn, parse, useDraft } from "./draft";
import { Findings } from "./Findings";
import { useMessages } from "./messages";
import { versionQuery } from "./versions";
import type { WorkflowNode } from "./workflow";

const PREFIXES = new Map([
  ["webhook", "hooks"],
  ["mcp_server", "mcp"],
]);

/** Lists the published version's addresses, and what a caller needs at each. */
export function EndpointsDialog({ onClose }: { onClose: () => void }) {
  const messages = useMessages();
  const { org, stored } = useAutosave();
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
    <Dialog title={messages.published(stored.version ?? 0)} onClose={onClose}>
      {warnings > 0 && !stored.changed && (
        <section className="field">
          <h3>{messages.publishedWith(messages.warnings(warnings))}</h3>
          <Findings onGo={onClose} />
        </section>
      )}
      {live.error && <ErrorMessage error={live.error} onRetry={() => live.refetch()} />}
      {stored.chat && (
        <>
          <a className="button primary" href={chat} target="_blank" rel="noreferrer">
            <MessageCircle />
            {messages.openChat}
          </a>
          <Address label={messages.chatPage} url={chat}>
            {chatNode &&
              (chatNode.audience === "public" ? messages.forAnyone : messages.forMembers)}
          </Address>
        </>
      )}
      {stored.urls.map((path) => (
        <Address
          key={path}
          label={path.startsWith("/mcp/") ? messages.mcp : messages.hook}
          url={base + path}
        >
          <Access trigger={nodes.find((node) => urlOf(node) === path)} />
        </Address>
      ))}
      <Schedules workflow={stored} />
      <Address
        label={messages.apiRun}
        url={`${location.origin}/api/v1/workflows/${stored.name}/runs`}
      />
    </Dialog>
  );
}

function Access({ trigger }: { trigger: WorkflowNode | undefined }) {
  const messages = useMessages();
  const { may } = useSession();
  if (!trigger) return null;
  if (trigger.auth === "none") return messages.forAnyone;
  if (trigger.auth === "signature") return messages.needsSignature(String(trigger.connection));
  return (
    <>
      {`${messages.needsKey} `}
      {may("owner") ? <Link to="/settings/keys">{messages.makeKey}</Link> : messages.askForKey}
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
