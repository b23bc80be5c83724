import { MessagesSquare } from "lucide-react";
import { useCallback, useRef, useState } from "react";
import { api, Problem } from "../api/client";
import { randomId } from "../api/idempotency";
import { invalidator, queryClient, SESSION_KEY, usePagedList } from "../api/queries";
import { Button } from "../ui/controls";
import { EmptyState, ErrorMessage, Loading } from "../ui/states";
import { Composer, type Message } from "./Composer";
import type { Draft } from "./drafts";
import { chatApiUrl, chatPath } from "./location";
import { useMessages } from "./messages";
import { type Progress, Turn } from "./Turn";
import { Thread } from "./thread";

/**
 * Limits the turns that are streamed at once. A browser keeps six connections to a host, and each
 * turn that is followed holds one.
 */
const FOLLOWED_OF_EACH = 2;

type Props = { person: string; id: string; draft: Draft; onOpen: (id: string) => void };

export function Conversation({ person, id, draft, onOpen }: Props) {
  const messages = useMessages();
  const next = useRef(randomId());
  const [sent, setSent] = useState(0);
  const [live, setLive] = useState<Record<string, Progress>>({});
  const query = usePagedList(
    ["chat", person, "turns", id],
    async (cursor) => {
      const none = { data: { items: [] } };
      const path = { ...chatPath, conversation: id };
      const params = { path, query: { cursor: cursor ? Number(cursor) : undefined } };
      if (!id) return none;
      return api
        .GET("/api/v1/chat/{org}/{name}/conversations/{conversation}/turns", { params })
        .catch((error) => {
          // As when the link is someone else's: it begins a conversation of the reader's own.
          if (error instanceof Problem && error.status === 404) return none;
          throw error;
        });
    },
    false,
  );
  const onProgress = useCallback((run: string, progress: Progress) => {
    setLive((known) => ({ ...known, [run]: progress }));
  }, []);

  const turns = (query.data ?? []).toReversed().map((turn) => {
    const progress = (isOpen(turn.progress) && live[turn.run_id]) || turn.progress;
    return { ...turn, progress };
  });
  const open = turns.filter((each) => isOpen(each.progress));
  const followed = [
    ...open.filter((each) => each.progress.status !== "waiting").slice(0, FOLLOWED_OF_EACH),
    ...open.filter((each) => each.progress.status === "waiting").slice(-FOLLOWED_OF_EACH),
  ];
  async function refresh() {
    await queryClient.invalidateQueries({ queryKey: ["chat", person] });
  }

  async function send({ text, files, key }: Message) {
    const conversation = id || next.current;
    await api
      .POST("/api/v1/chat/{org}/{name}/messages", {
        params: { path: chatPath, header: { "idempotency-key": key } },
        body: { conversation, text, attachments: files.map((each) => each.file) },
      })
      .catch((error) => {
        // The chat may have been closed, which its entrance then says.
        if (error instanceof Problem && error.status === 404) invalidator(...SESSION_KEY)();
        throw error;
      });
    if (!id) {
      next.current = randomId();
      onOpen(conversation);
    }
    setSent(sent + 1);
    void refresh();
  }
  async function stop() {
    const params = { path: { ...chatPath, conversation: id } };
    await api.POST("/api/v1/chat/{org}/{name}/conversations/{conversation}/stop", { params });
    await refresh();
  }

  return (
    <>
      <Thread pin={`${id}/${sent}`}>
        {query.hasNextPage && (
          <Button
            look="quiet"
            busy={query.isFetchingNextPage}
            onClick={() => query.fetchNextPage()}
          >
            {messages.earlier}
          </Button>
        )}
        {query.isPending && <Loading />}
        {query.data?.length === 0 && (
          <EmptyState
            icon={MessagesSquare}
            title={messages.greeting}
            hint={messages.greetingHint}
          />
        )}
        {turns.map((turn) => (
          <Turn
            key={turn.run_id}
            turn={turn}
            followed={followed.includes(turn)}
            onProgress={onProgress}
          />
        ))}
        {query.error && <ErrorMessage error={query.error} onRetry={() => query.refetch()} />}
      </Thread>
      <Composer
        draft={draft}
        uploads={`${chatApiUrl}/files`}
        onSend={send}
        onStop={open.length ? stop : undefined}
      />
    </>
  );
}

function isOpen({ status }: Progress): boolean {
  return status === "queued" || status === "running" || status === "waiting";
}
