/** Stores the test panel's messages and runs, so that they survive a reload of its window. */
import { useEffect, useState } from "react";
import { randomId } from "../../api/idempotency";
import { parseJson } from "../../api/json";
import { useSession } from "../../auth/session";
import type { StartedRun } from "./TestRun";

type Conversation = {
  id: string;
  trials: StartedRun[];
  /** The sample event that was typed for each trigger. */
  samples: Record<string, string>;
};

const MAX_KEPT = 20;

export function useConversation(workflow: string) {
  const { org, user } = useSession();
  const key = `sabar.test/${user.id}/${org}/${workflow}`;
  const [conversation, setConversation] = useState<Conversation>(() => {
    const kept = sessionStorage.getItem(key);
    return kept ? parseJson<Conversation>(kept) : { id: randomId(), trials: [], samples: {} };
  });
  useEffect(() => {
    const trials = conversation.trials.slice(-MAX_KEPT);
    try {
      sessionStorage.setItem(key, JSON.stringify({ ...conversation, trials }));
    } catch {
      // The storage is full. An older copy would pass for the whole conversation.
      sessionStorage.removeItem(key);
    }
  }, [key, conversation]);
  return [conversation, setConversation] as const;
}
