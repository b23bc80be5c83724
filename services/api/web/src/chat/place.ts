/** The page's address: /chat/ORG/WORKFLOW, then #CONVERSATION. */
import { useSyncExternalStore } from "react";

const [org = "", name = ""] = location.pathname.split("/").slice(2);

export const place = { org, name };
export const routes = `/api/v1/chat/${org}/${name}`;

function subscribe(changed: () => void) {
  window.addEventListener("hashchange", changed);
  return () => window.removeEventListener("hashchange", changed);
}

/** Empty until a first message is sent. */
export function useConversationId(): string {
  return useSyncExternalStore(subscribe, () => location.hash.match(/^#([\w-]{1,64})$/)?.[1] ?? "");
}
