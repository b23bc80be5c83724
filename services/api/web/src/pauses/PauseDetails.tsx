import type { Schemas } from "../api/client";
import { useFormats } from "../ui/messages";
import { useMessages } from "./messages";

/** Says who paused a workflow, when and why, and how many of its runs wait. */
export function PauseDetails({ pause }: { pause: Schemas["PauseStatus"] }) {
  const messages = useMessages();
  const { time, number } = useFormats();
  return (
    <>
      <strong>{messages.pausedBy(pause.by.name, time(pause.at))}</strong>{" "}
      {pause.reason && <q>{pause.reason}</q>}{" "}
      {messages.waiting(number(pause.queued_runs), number(pause.begun_runs))}
    </>
  );
}
