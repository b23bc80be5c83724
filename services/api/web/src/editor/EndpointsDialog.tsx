import { useQuery } from "@tanstack/react-query";
import { MessageCircle } from "lucide-react";
import { useMemo } from "react";
import { useMessages as usePauseMessages } from "../pauses/messages";
import { Polls } from "../schedules/Polls";
import { Schedules } from "../schedules/Schedules";
import { Dialog } from "../ui/dialogs";
import { ErrorMessage } from "../ui/states";
import { useAutosave } from "./autosave";
import { nodesIn, parse, useDraft } from "./draft";
import { Address, EndpointAddress, useEndpoints } from "./endpoints";
import { Findings } from "./Findings";
import { getOwn } from "./links";
import { useMessages } from "./messages";
import { versionQuery } from "./versions";

/** Lists the published version's addresses, and what a caller needs at each. */
export function EndpointsDialog({ onClose }: { onClose: () => void }) {
  const messages = useMessages();
  const { stillPaused } = usePauseMessages();
  const { org, stored } = useAutosave();
  const warnings = useDraft((each) => each.warnings.length);
  // The draft may no longer say what is served.
  const live = useQuery(versionQuery(stored.name, stored.version ?? 0));
  const source = live.data?.source ?? "";
  const nodes = useMemo(() => Object.values(nodesIn(parse(source))), [source]);
  const endpoints = useEndpoints();
  const chatNode = nodes.find((node) => node.type === "chat_trigger");
  const chat = `${location.origin}/chat/${org}/${stored.name}`;
  const audiences = { public: messages.forAnyone, identified: messages.forIdentified };
  const isEmbedded = [chatNode?.origins ?? []].flat().length > 0;
  const widget = `<script src="${location.origin}/embed/${org}/${stored.name}/widget.js" defer></script>`;
  return (
    <Dialog title={messages.published(stored.version ?? 0)} onClose={onClose}>
      {stored.paused && <p className="callout warn">{stillPaused}</p>}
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
            {chatNode && (getOwn(audiences, String(chatNode.audience)) ?? messages.forMembers)}
          </Address>
          {isEmbedded && <Address label={messages.widget} url={widget} />}
        </>
      )}
      {endpoints.error && (
        <ErrorMessage error={endpoints.error} onRetry={() => endpoints.refetch()} />
      )}
      {endpoints.data?.map((each) => (
        <EndpointAddress key={each.path} endpoint={each} />
      ))}
      <Polls workflow={stored} />
      <Schedules workflow={stored} />
      <Address
        label={messages.apiRun}
        url={`${location.origin}/api/v1/workflows/${stored.name}/runs`}
      />
    </Dialog>
  );
}
