import "./chat.css";
import { useMutation } from "@tanstack/react-query";
import { History, LogOut, SquarePen } from "lucide-react";
import { useState } from "react";
import { api, type Schemas } from "../api/client";
import { usePagedList } from "../api/queries";
import { Appearance } from "../ui/Appearance";
import { IconButton } from "../ui/controls";
import { Dialog } from "../ui/dialogs";
import { useFormats } from "../ui/messages";
import { LoadMore, QueryResult } from "../ui/states";
import { Conversation } from "./Conversation";
import { chatApiUrl, chatPath, useConversationId } from "./location";
import { useMessages } from "./messages";

export function ChatPage({ page }: { page: Schemas["ChatPage"] }) {
  const messages = useMessages();
  const id = useConversationId();
  const [listing, setListing] = useState(false);
  // What was read for one person is never shown to the next.
  const person = page.csrf_token;
  const draft = `sabar.draft ${chatApiUrl} ${page.member ?? ""}`;
  const leave = useMutation({
    async mutationFn() {
      // The page's token is that of its own organisation.
      await api.POST("/api/v1/auth/sign-out", { headers: { "Sabar-Organisation": chatPath.org } });
      sessionStorage.removeItem(draft);
      location.reload();
    },
  });
  return (
    <div className="chat">
      <title>{page.title}</title>
      <aside className="stack">
        <h2>{messages.conversations}</h2>
        <PastConversations person={person} current={id} />
      </aside>
      {listing && (
        <Dialog title={messages.conversations} onClose={() => setListing(false)}>
          <PastConversations person={person} current={id} onChoose={() => setListing(false)} />
        </Dialog>
      )}
      <main>
        <header className="row">
          <span className="chat-narrow">
            <IconButton
              label={messages.conversations}
              icon={History}
              onClick={() => setListing(true)}
            />
          </span>
          <h1 className="grow clip">{page.title}</h1>
          <IconButton
            label={messages.fresh}
            icon={SquarePen}
            onClick={() => location.assign("#")}
          />
          <Appearance />
          {page.member && (
            <IconButton label={messages.signOut} icon={LogOut} onClick={() => leave.mutate()} />
          )}
        </header>
        <Conversation person={person} id={id} draft={draft} />
      </main>
    </div>
  );
}

function PastConversations(props: { person: string; current: string; onChoose?: () => void }) {
  const messages = useMessages();
  const formats = useFormats();
  const query = usePagedList(
    ["chat", props.person, "conversations"],
    (cursor) =>
      api.GET("/api/v1/chat/{org}/{name}/conversations", {
        params: { path: chatPath, query: { cursor } },
      }),
    false,
  );
  return (
    <nav className="chat-past stack" aria-label={messages.conversations}>
      <QueryResult query={query}>
        {(items) =>
          items.length === 0 ? (
            <p className="muted">{messages.none}</p>
          ) : (
            items.map(({ id, title, updated_at }) => (
              <a
                key={id}
                href={`#${id}`}
                aria-current={id === props.current}
                onClick={props.onChoose}
              >
                <span className="clip">{title || messages.untitled}</span>
                <small className="muted">{formats.ago(updated_at)}</small>
              </a>
            ))
          )
        }
      </QueryResult>
      <LoadMore query={query} />
    </nav>
  );
}
