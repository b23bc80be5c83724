/** When a workflow's schedules next fire, and the times that they have queued or skipped. */
import "./schedules.css";
import { useState } from "react";
import { Link } from "react-router";
import type { Schemas } from "../api/client";
import { Dialog } from "../ui/dialogs";
import { useFormats } from "../ui/words";
import { useWords } from "./words";

const WEEK_MS = 7 * 24 * 3600 * 1000;

type Props = {
  workflow: Pick<Schemas["WorkflowSummary"], "name" | "schedules" | "schedule_status">;
};

export function Schedules({ workflow }: Props) {
  const words = useWords();
  const { time } = useFormats();
  return Object.entries(workflow.schedules).map(([node, at]) => {
    const { last_success_at, queued = [], skipped = [] } = workflow.schedule_status[node] ?? {};
    return (
      <div key={node}>
        <h3>{words.next(node)}</h3>
        {time(at)}
        {last_success_at && <p className="muted">{words.lastSuccess(time(last_success_at))}</p>}
        {queued[0] && <p>{words.waiting(queued.length, time(queued[0]))}</p>}
        {skipped.map(({ first, last, reason, run }) => (
          <p key={`${first} ${reason}`}>
            {first === last
              ? words.skippedOne(time(first), words[reason])
              : words.skippedMany(time(first), time(last), words[reason])}{" "}
            {run && <Link to={`/runs/${run}`}>{words.openRun}</Link>}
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
  const words = useWords();
  const { ago } = useFormats();
  const [open, setOpen] = useState(false);
  const statuses = Object.values(workflow.schedule_status);
  const queued = statuses.flatMap((each) => each.queued).length;
  const latest = statuses.flatMap(recentSkip).sort().at(-1);
  const notes = [queued && words.queued(queued), latest && words.skippedAgo(ago(latest))];
  if (!notes.some(Boolean)) return null;
  return (
    <>
      <button type="button" className="badge warn" onClick={() => setOpen(true)}>
        {notes.filter(Boolean).join(" · ")}
      </button>
      {open && (
        <Dialog title={words.title(workflow.name)} onClose={() => setOpen(false)}>
          <Schedules workflow={workflow} />
        </Dialog>
      )}
    </>
  );
}
