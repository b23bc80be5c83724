/** Shows when poll triggers last ran, why they fail, and the items that they skipped. */
import "./schedules.css";
import { useState } from "react";
import type { Schemas } from "../api/client";
import { Dialog } from "../ui/dialogs";
import { useFormats } from "../ui/messages";
import { useMessages } from "./messages";

const WEEK_MS = 7 * 24 * 3600 * 1000;

type Props = { workflow: Pick<Schemas["WorkflowSummary"], "name" | "polls"> };

export function PollStatus({ node, status }: { node: string; status: Schemas["PollStatus"] }) {
  const messages = useMessages();
  const { time } = useFormats();
  const { last_polled_at, next_at, error, failures, since, restarted, moved_at, skipped } = status;
  return (
    <div className="field">
      <h3>{messages.poll(node)}</h3>
      <p>{last_polled_at ? messages.lastPoll(time(last_polled_at)) : messages.notPolled}</p>
      {error && (
        <p className="callout bad">
          {failures > 1 && `${messages.failures(failures)} `}
          {error.message}
        </p>
      )}
      <small>{messages.nextPoll(time(next_at))}</small>
      {since && <small>{messages.since(time(since))}</small>}
      {since && restarted && <p className="callout warn">{messages.restarted(time(since))}</p>}
      {moved_at && <p className="callout">{messages.moved(time(moved_at))}</p>}
      {skipped.map(({ id, reason, at }) => (
        <p key={`${id} ${at}`} className="callout warn">
          {messages.skippedItem(id, time(at), reason)}
        </p>
      ))}
    </div>
  );
}

export function Polls({ workflow }: Props) {
  return Object.entries(workflow.polls).map(([node, status]) => (
    <PollStatus key={node} {...{ node, status }} />
  ));
}

/** A badge that sums up a workflow's polls, and opens their details. */
export function PollBadge({ workflow }: Props) {
  const messages = useMessages();
  const { ago } = useFormats();
  const [open, setOpen] = useState(false);
  const polls = Object.values(workflow.polls);
  if (!polls.length) return null;
  const latest = (times: (string | null)[]) => times.filter(Boolean).sort().at(-1);
  const polled = latest(polls.map((each) => each.last_polled_at));
  const skipped = latest(polls.flatMap((each) => each.skipped.map((item) => item.at)));
  const restarted = latest(polls.map((each) => (each.restarted ? each.since : null)));
  const isRecent = (at: string) => Date.now() - Date.parse(at) < WEEK_MS;
  const summary = (): [tone: string, text: string] => {
    if (polls.some((each) => each.error)) return ["bad", messages.pollFails];
    if (skipped && isRecent(skipped)) return ["warn", messages.itemSkippedAgo(ago(skipped))];
    if (restarted && isRecent(restarted)) return ["warn", messages.restartedAgo(ago(restarted))];
    return ["", polled ? messages.polledAgo(ago(polled)) : messages.notPolled];
  };
  const [tone, text] = summary();
  return (
    <>
      <button type="button" className={`badge ${tone}`} onClick={() => setOpen(true)}>
        {text}
      </button>
      {open && (
        <Dialog title={messages.polls(workflow.name)} onClose={() => setOpen(false)}>
          <Polls workflow={workflow} />
        </Dialog>
      )}
    </>
  );
}
