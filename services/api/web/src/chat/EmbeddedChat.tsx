import "./chat.css";
import { useMutation, useQuery } from "@tanstack/react-query";
import { History, SquarePen, X } from "lucide-react";
import { type ReactNode, useEffect, useMemo, useState } from "react";
import { api, Problem, read } from "../api/client";
import { SESSION_KEY } from "../api/queries";
import { IconButton } from "../ui/controls";
import { Dialog } from "../ui/dialogs";
import { ErrorMessage, Loading } from "../ui/states";
import { Conversation } from "./Conversation";
import type { Draft } from "./drafts";
import { hasExpired, keep, personIn, placeOf, renew, tellHost, useHost } from "./host";
import { chatPath } from "./location";
import { useMessages } from "./messages";
import { OwnAccounts } from "./OwnGrants";
import { PastConversations } from "./PastConversations";

const close = () => tellHost({ type: "close" });

/** The chat in a widget's frame. It shows nothing until a site that is allowed has spoken. */
export function EmbeddedChat() {
  const messages = useMessages();
  const hasHost = useHost((host) => host.origin !== undefined);
  const identity = useHost((host) => host.identity);
  useEffect(() => {
    const pressed = (event: KeyboardEvent) => {
      const isForDialog = document.querySelector("[role=dialog], dialog[open]");
      if (event.key === "Escape" && !event.isComposing && !isForDialog) close();
    };
    addEventListener("keydown", pressed, { capture: true });
    return () => removeEventListener("keydown", pressed, { capture: true });
  }, []);
  if (!hasHost) return null;
  if (identity === undefined) return <Refusal reason={messages.noIdentity} />;
  const person = personIn(identity);
  return <Entrance key={person} person={person} />;
}

function Entrance({ person }: { person: string }) {
  const messages = useMessages();
  const isExpired = useHost((host) => hasExpired(host.identity));
  const { data, error, refetch } = useQuery({
    // Under the session's key, it is read again whenever a request is refused.
    queryKey: [...SESSION_KEY, "widget", person],
    async queryFn() {
      const params = { path: chatPath };
      try {
        const page = await read(api.GET("/api/v1/chat/{org}/{name}", { params }));
        const past = await read(api.GET("/api/v1/chat/{org}/{name}/conversations", { params }));
        return { title: page.title, latest: past.items[0]?.id ?? "" };
      } catch (error) {
        // As an error, its own refusal would have it read again without end.
        if (error instanceof Problem && [401, 403, 404].includes(error.status)) return error;
        throw error;
      }
    },
  });
  if (data instanceof Problem) {
    const lapsed = isExpired && data.code === "unauthenticated" ? messages.expired : data.message;
    return <Refusal reason={data.status === 404 ? messages.closed : lapsed} onRetry={refetch} />;
  }
  if (data) return <Chat person={person} {...data} />;
  if (error) return <Refusal reason={error.message} onRetry={refetch} />;
  return (
    <Panel>
      <Loading />
    </Panel>
  );
}

function Refusal({ reason, onRetry }: { reason: string; onRetry?: () => unknown }) {
  const retry = useMutation({ mutationFn: () => renew().then(onRetry) });
  return (
    <Panel>
      <div className="chat-refusal">
        <ErrorMessage error={new Error(reason)} onRetry={() => retry.mutate()} />
      </div>
    </Panel>
  );
}

function Chat({ person, title, latest }: { person: string; title: string; latest: string }) {
  const messages = useMessages();
  // Not in the frame's address, which would add to the history of the host's Back button.
  const [id, setId] = useState(() => placeOf(person).conversation ?? latest);
  const [listing, setListing] = useState(false);
  const draft = useMemo(() => hostDraft(person), [person]);
  const open = (conversation: string) => {
    setId(conversation);
    keep(person, { conversation });
    setListing(false);
  };
  const actions = (
    <>
      <IconButton label={messages.conversations} icon={History} onClick={() => setListing(true)} />
      <IconButton label={messages.fresh} icon={SquarePen} onClick={() => open("")} />
      <OwnAccounts person={person} />
    </>
  );
  return (
    <Panel title={title} actions={actions}>
      {listing && (
        <Dialog title={messages.conversations} onClose={() => setListing(false)}>
          <PastConversations
            person={person}
            current={id}
            onChoose={(chosen, event) => {
              event.preventDefault();
              open(chosen);
            }}
          />
        </Dialog>
      )}
      <Conversation person={person} id={id} draft={draft} onOpen={open} />
    </Panel>
  );
}

function hostDraft(person: string): Draft {
  const read = () => placeOf(person).draft ?? "";
  // An empty field must not replace the draft of someone who is about to sign in again.
  return { read, write: (draft) => void (draft !== read() && keep(person, { draft })) };
}

function Panel(props: { title?: string; actions?: ReactNode; children: ReactNode }) {
  const messages = useMessages();
  const focused = useHost((host) => host.focused);
  useEffect(() => {
    // Only while the frame has the focus: it is never taken from the host's page.
    if (!focused || !document.hasFocus()) return;
    const first = document.querySelector("textarea") ?? document.querySelector("button");
    first?.focus();
  }, [focused]);
  return (
    <div className="chat">
      {props.title && <title>{props.title}</title>}
      <main>
        <header className="row">
          {props.title ? <h1 className="grow clip">{props.title}</h1> : <span className="grow" />}
          {props.actions}
          <IconButton label={messages.close} icon={X} onClick={close} />
        </header>
        {props.children}
      </main>
    </div>
  );
}
