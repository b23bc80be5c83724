import { MessageCircle } from "lucide-react";
import { Schedules } from "../schedules/Schedules";
import { CopyButton } from "../ui/controls";
import { Dialog } from "../ui/dialogs";
import { useSaving } from "./saving";
import { useWords } from "./words";

/** Where the published version answers. */
export function Addresses({ onClose }: { onClose: () => void }) {
  const words = useWords();
  const { org, stored } = useSaving();
  const chat = `${location.origin}/chat/${org}/${stored.name}`;
  // Null when triggers are served apart, at an address that this service was not told.
  const base = stored.trigger_url === "" ? location.origin : (stored.trigger_url ?? "");
  return (
    <Dialog title={words.published(stored.version ?? 0)} onClose={onClose}>
      {stored.chat && (
        <>
          <a className="button primary" href={chat} target="_blank" rel="noreferrer">
            <MessageCircle />
            {words.openChat}
          </a>
          <Address label={words.chatPage} url={chat} />
        </>
      )}
      {stored.urls.map((path) => (
        <Address
          key={path}
          label={path.startsWith("/mcp/") ? words.mcp : words.hook}
          url={base + path}
        />
      ))}
      <Schedules workflow={stored} />
      <Address
        label={words.apiRun}
        url={`${location.origin}/api/v1/workflows/${stored.name}/runs`}
      />
    </Dialog>
  );
}

function Address({ label, url }: { label: string; url: string }) {
  return (
    <div className="field">
      <h3>{label}</h3>
      <div className="row">
        <code className="value grow">{url}</code>
        <CopyButton text={url} />
      </div>
    </div>
  );
}
