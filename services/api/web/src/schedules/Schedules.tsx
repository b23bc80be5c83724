/** Shows when a workflow's schedules next fire, and the times that they queued or skipped. */
import "./schedules.css";
import { useState } from "react";
import { Link } from "react-router";
import type { Schemas } from "../api/client";
import { Dialog } from "../ui/dialogs";
import { useFormats } from "../ui/messages";
import { useMessages } from "./messages";

const WEEK_MS = 7 * 24 * 3600 * 1000;

type Props = {
  workflow: Pick<Schemas["WorkflowSummary"], "name" | "schedules" | "schedule_status">;
};

export function Schedules({ workflow }: Props) {
  const messages = useMessages();
  const { time } = useFormats();
  return Object.entries(workflow.schedules).map(([node, at]) => {
    const { last_success_at, queued = [], skipped = [] } = workflow.schedule_status[node] ?? {};
    return (
      <div key={node}>
        <h3>{messages.next(node)}</h3>
        {time(at)}
        {last_success_at && <p className="muted">{messages.lastSuccess(time(last_success_at))}</p>}
        {queued[0] && <p>{messages.waiting(queued.length, time(queued[0]))}</p>}
        {skipped.map(({ first, last, reason, run }) => (
          <p key={`${first} ${reason}`}>
            {first === last
              ? messages.skippedOne(time(first), messages[reason])
              : messages.skippedMany(time(first), time(last), messages[reason])}{" "}
            {run && <Link to={`/runs/${run}`}>{messages.openRun}</Link>}
          </p>
        ))}
      </div>
    );
  });
}

/** The latest skipped time, until it is a week old and a run has succeeded since. */
function recentSkip({ skipped, last_success_at }: Schemas["ScheduleStatus"]): string[] {
  const at = skipped[0]?.last;
  if (!at) return [];
  const isOld = Date.now() - Date.parse(at) > WEEK_MS && (last_success_at ?? "") > at;
  return isOld ? [] : [at];
}

/** A badge for queued or skipped times, which opens the details. */
export function ScheduleBadge({ workflow }: Props) {
  const messages = useMessages();
  const { ago } = useFormats();
  const [open, setOpen] = useState(false);
  const statuses = Object.values(workflow.schedule_status);
  const queued = statuses.flatMap((each) => each.queued).length;
  const latest = statuses.flatMap(recentSkip).sort().at(-1);
  const notes = [queued && messages.queued(queued), latest && messages.skippedAgo(ago(latest))];
  if (!notes.some(Boolean)) return null;
  return (
    <>
      <button type="button" className="badge warn" onClick={() => setOpen(true)}>
        {notes.filter(Boolean).join(" · ")}
      </button>
      {open && (
        <Dialog title={messages.title(workflow.name)} onClose={() => setOpen(false)}>
          <Schedules workflow={workflow} />
        </Dialog>
      )}
    </>
  );
}
