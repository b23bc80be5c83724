import { useQuery } from "@tanstack/react-query";
import { ListChecks, RotateCw, Square } from "lucide-react";
import { useState } from "react";
import { Link, useNavigate } from "react-router";
import { api, read, type Schemas } from "../../api/client";
import { useSession } from "../../auth/session";
import { Button } from "../../ui/controls";
import { FormDialog } from "../../ui/dialogs";
import { useFormats } from "../../ui/messages";
import { QueryResult } from "../../ui/states";
import type { RunFilter } from "../search/filter";
import { Conditions, type Job, Reasons } from "./common";
import { useMessages } from "./messages";

type Action = Job["action"];
type Preview = Schemas["BulkPreview"];

const UNFINISHED = ["queued", "running", "waiting"];

/** Retries or cancels every run that the list's filter matches, after a preview. */
export function BulkActions({ filter }: { filter: RunFilter }) {
  const messages = useMessages();
  const mayAct = useSession().may("editor");
  const [action, setAction] = useState<Action>();
  const { status } = filter;
  return (
    <>
      <Link className="button quiet" to="/runs/bulk">
        <ListChecks /> {messages.jobs}
      </Link>
      {mayAct && (!status || UNFINISHED.includes(status)) && (
        <Button icon={Square} onClick={() => setAction("cancel")}>
          {messages.open.cancel}
        </Button>
      )}
      {mayAct && (!status || status === "failed") && (
        <Button icon={RotateCw} onClick={() => setAction("retry")}>
          {messages.open.retry}
        </Button>
      )}
      {action && <BulkDialog {...{ action, filter }} onClose={() => setAction(undefined)} />}
    </>
  );
}

type DialogProps = { action: Action; filter: RunFilter; onClose: () => void };

function BulkDialog({ action, filter, onClose }: DialogProps) {
  const messages = useMessages();
  const navigate = useNavigate();
  const [latest, setLatest] = useState(false);
  const all = Object.keys(filter).every((name) => name === "replaced");
  const body = { action, filter, latest, all } as Schemas["BulkRequest"];
  const preview = useQuery({
    queryKey: ["bulk-preview", body],
    // What is confirmed must be what was read, and never a count from an earlier opening.
    gcTime: 0,
    refetchOnWindowFocus: false,
    queryFn: ({ signal }) =>
      read(
        api.POST("/api/v1/runs/bulk", { body: { ...body, dry_run: true }, signal }),
      ) as Promise<Preview>,
  });
  async function start() {
    const job = (await read(api.POST("/api/v1/runs/bulk", { body }))) as Job;
    navigate(`/runs/bulk/${job.id}`);
  }
  return (
    <FormDialog
      title={messages.titles[action]}
      action={messages.start[action]}
      danger={action === "cancel"}
      disabled={!preview.data?.matched}
      onSubmit={start}
      onClose={onClose}
    >
      {all ? <p className="callout warn">{messages.noFilter}</p> : <Conditions filter={filter} />}
      {action === "retry" && (
        <label className="row" onInput={(event) => event.stopPropagation()}>
          <input type="checkbox" checked={latest} onChange={() => setLatest(!latest)} />
          {messages.latest}
        </label>
      )}
      <p className="muted">
        {action === "cancel"
          ? messages.cancelHint
          : latest
            ? messages.latestHint
            : messages.ownVersionHint}
      </p>
      <div className="stack" aria-live="polite">
        <QueryResult query={preview}>{(found) => <Findings {...{ action, found }} />}</QueryResult>
      </div>
    </FormDialog>
  );
}

function Findings({ action, found }: { action: Action; found: Preview }) {
  const messages = useMessages();
  const formats = useFormats();
  const matches = <b>{messages.matches(found.matched, formats.number(found.matched))}</b>;
  if (action === "cancel" || !found.matched) return <p>{matches}</p>;
  const sentences = [
    ...Object.entries(found.versions).map(([name, version]) => messages.goesOnWith(name, version)),
    found.examined < found.matched ? messages.sample(formats.number(found.examined)) : "",
  ];
  return (
    <>
      <p>
        {matches} {sentences.join(" ")}
      </p>
      <p>
        {found.skipped ? messages.wouldSkip(formats.number(found.skipped)) : messages.noneSkipped}
      </p>
      {found.skipped > 0 && <Reasons reasons={found.reasons} />}
      {found.notices.map(({ message }) => (
        <p key={message} className="callout warn">
          {message}.
        </p>
      ))}
      {found.paused.map((name) => (
        <p key={name} className="callout warn">
          {messages.isPaused(name)}
        </p>
      ))}
    </>
  );
}
