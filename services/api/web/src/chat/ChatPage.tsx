import "./chat.css";
import { useMutation } from "@tanstack/react-query";
import { History, LogOut, SquarePen } from "lucide-react";
import { useState } from "react";
import { api, type Schemas } from "../api/client";
import { useList } from "../api/queries";
import { Appearance } from "../ui/Appearance";
import { IconButton } from "../ui/controls";
import { Dialog } from "../ui/dialogs";
import { Loaded, More } from "../ui/states";
import { useFormats } from "../ui/words";
import { Conversation } from "./Conversation";
import { place, routes, useConversationId } from "./place";
import { useWords } from "./words";

export function ChatPage({ page }: { page: Schemas["ChatPage"] }) {
  const words = useWords();
  const id = useConversationId();
  const [listing, setListing] = useState(false);
  // What was read for one person is never shown to the next.
  const person = page.csrf_token;
  const draft = `sabar.draft ${routes} ${page.member ?? ""}`;
  const leave = useMutation({
    async mutationFn() {
      // The page's token is that of its own organisation.
      await api.POST("/api/v1/auth/sign-out", { headers: { "Sabar-Organisation": place.org } });
      sessionStorage.removeItem(draft);
      location.reload();
    },
  });
  return (
    <div className="chat">
      <title>{page.title}</title>
      <aside className="stack">
        <h2>{words.conversations}</h2>
        <Past person={person} current={id} />
      </aside>
      {listing && (
        <Dialog title={words.conversations} onClose={() => setListing(false)}>
          <Past person={person} current={id} onChoose={() => setListing(false)} />
        </Dialog>
      )}
      <main>
        <header className="row">
          <span className="chat-narrow">
            <IconButton
              label={words.conversations}
              icon={History}
              onClick={() => setListing(true)}
            />
          </span>
          <h1 className="grow clip">{page.title}</h1>
          <IconButton label={words.fresh} icon={SquarePen} onClick={() => location.assign("#")} />
          <Appearance />
          {page.member && (
            <IconButton label={words.signOut} icon={LogOut} onClick={() => leave.mutate()} />
          )}
        </header>
        <Conversation person={person} id={id} draft={draft} />
      </main>
    </div>
  );
}

function Past(props: { person: string; current: string; onChoose?: () => void }) {
  const words = useWords();
  const formats = useFormats();
  const query = useList(
    ["chat", props.person, "conversations"],
    (cursor) =>
      api.GET("/api/v1/chat/{org}/{name}/conversations", {
        params: { path: place, query: { cursor } },
      }),
    false,
  );
  return (
    <nav className="chat-past stack" aria-label={words.conversations}>
      <Loaded query={query}>
        {(items) =>
          items.length === 0 ? (
            <p className="muted">{words.none}</p>
          ) : (
            items.map(({ id, title, updated_at }) => (
              <a
                key={id}
                href={`#${id}`}
                aria-current={id === props.current}
                onClick={props.onChoose}
              >
                <span className="clip">{title || words.untitled}</span>
                <small className="muted">{formats.ago(updated_at)}</small>
              </a>
            ))
          )
        }
      </Loaded>
      <More query={query} />
    </nav>
  );
}
