import "./chat.css";
import { useMutation } from "@tanstack/react-query";
import { History, LogOut, SquarePen } from "lucide-react";
import { useMemo, useState } from "react";
import { api, type Schemas } from "../api/client";
import { Appearance } from "../ui/Appearance";
import { IconButton } from "../ui/controls";
import { Dialog } from "../ui/dialogs";
import { Conversation } from "./Conversation";
import { tabDraft } from "./drafts";
import { chatApiUrl, chatPath, useConversationId } from "./location";
import { useMessages } from "./messages";
import { OwnAccounts } from "./OwnGrants";
import { PastConversations } from "./PastConversations";

export function ChatPage({ page }: { page: Schemas["ChatPage"] }) {
  const messages = useMessages();
  const id = useConversationId();
  const [listing, setListing] = useState(false);
  // What was read for one person is never shown to the next.
  const person = page.csrf_token;
  const draft = useMemo(
    () => tabDraft(`sabar.draft ${chatApiUrl} ${page.member ?? ""}`),
    [page.member],
  );
  const leave = useMutation({
    async mutationFn() {
      // The page's token is that of its own organisation.
      await api.POST("/api/v1/auth/sign-out", { headers: { "Sabar-Organisation": chatPath.org } });
      draft.write("");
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
          <OwnAccounts person={person} />
          <Appearance />
          {page.member && (
            <IconButton label={messages.signOut} icon={LogOut} onClick={() => leave.mutate()} />
          )}
        </header>
        <Conversation
          person={person}
          id={id}
          draft={draft}
          onOpen={(opened) => location.assign(`#${opened}`)}
        />
      </main>
    </div>
  );
}
