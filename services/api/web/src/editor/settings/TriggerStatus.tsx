import { PollStatus } from "../../schedules/Polls";
import { ErrorMessage } from "../../ui/states";
import { useAutosave } from "../autosave";
import { EndpointAddress, useEndpoints } from "../endpoints";
import { getOwn } from "../links";
import { useMessages } from "./messages";

/** Shows a push trigger's address, or how a poll trigger is doing, in the published version. */
export function TriggerStatus({ id, mode }: { id: string; mode: "push" | "poll" }) {
  const messages = useMessages();
  const { version, changed, polls } = useAutosave((each) => each.stored);
  const { data, error, refetch } = useEndpoints();
  const endpoint = mode === "push" && data?.find((each) => each.node === id);
  const poll = mode === "poll" && getOwn(polls, id);
  if (mode === "push" && !data) {
    return error && <ErrorMessage error={error} onRetry={() => refetch()} />;
  }
  if (!endpoint && !poll) {
    return <small>{mode === "push" ? messages.publishForAddress : messages.publishToPoll}</small>;
  }
  return (
    <div className="group stack">
      {endpoint && <EndpointAddress endpoint={endpoint} />}
      {poll && <PollStatus node={id} status={poll} />}
      {changed && <small>{messages.asPublished(version ?? 0)}</small>}
    </div>
  );
}
