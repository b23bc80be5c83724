import type { MouseEvent } from "react";
import { api } from "../api/client";
import { usePagedList } from "../api/queries";
import { useFormats } from "../ui/messages";
import { LoadMore, QueryResult } from "../ui/states";
import { chatPath } from "./location";
import { useMessages } from "./messages";

type Props = {
  person: string;
  current: string;
  onChoose?: (id: string, event: MouseEvent) => void;
};

export function PastConversations(props: Props) {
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
                onClick={(event) => props.onChoose?.(id, event)}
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
