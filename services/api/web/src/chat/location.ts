/** Reads the chat page's URL: /chat/ORG/WORKFLOW#CONVERSATION, or /embed/ORG/WORKFLOW. */
import { useSyncExternalStore } from "react";

const [org = "", name = ""] = location.pathname.split("/").slice(2);

export const chatPath = { org, name };
export const chatApiUrl = `/api/v1/chat/${org}/${name}`;

function subscribe(changed: () => void) {
  window.addEventListener("hashchange", changed);
  return () => window.removeEventListener("hashchange", changed);
}

/** The open conversation's id. Empty until a first message is sent. */
export function useConversationId(): string {
  return useSyncExternalStore(subscribe, () => location.hash.match(/^#([\w-]{1,64})$/)?.[1] ?? "");
}
