import { useMutation, useQuery } from "@tanstack/react-query";
import { Square } from "lucide-react";
import { Link, useParams } from "react-router";
import { api, read, type Schemas } from "../../api/client";
import { invalidator, LIVE_QUERY, POLL_MS, usePagedList } from "../../api/queries";
import { starterOf } from "../../approvals/starter";
import { useSession } from "../../auth/session";
import { GuardedButton } from "../../ui/GuardedButton";
import { useFormats } from "../../ui/messages";
import { Page } from "../../ui/Page";
import { StatTiles } from "../../ui/StatTiles";
import { LoadMore, QueryResult } from "../../ui/states";
import { type Column, Table } from "../../ui/Table";
import { StatusBadge } from "../common";
import { useMessages as useRunMessages } from "../messages";
import { Conditions, JobBadge, Reasons, useJobTitle } from "./common";
import { useMessages } from "./messages";

type Job = Schemas["BulkJobDetails"];
type Status = Schemas["RunSummary"]["status"];
type Skipped = Schemas["SkippedRun"];

const STATUSES: Status[] = ["succeeded", "failed", "cancelled", "waiting", "running", "queued"];

export function Component() {
  const { id = "" } = useParams();
  const job = useQuery({
    ...LIVE_QUERY,
    queryKey: ["bulk-jobs", id],
    queryFn: () =>
      read(api.GET("/api/v1/bulk-jobs/{job_id}", { params: { path: { job_id: id } } })),
    refetchInterval: ({ state: { data } }) =>
      data && (!data.ended_at || data.outcomes.queued || data.outcomes.running) ? 1000 : POLL_MS,
  });
  return <QueryResult query={job}>{(found) => <JobView job={found} />}</QueryResult>;
}

function JobView({ job }: { job: Job }) {
  const messages = useMessages();
  const runMessages = useRunMessages();
  const formats = useFormats();
  const titleOf = useJobTitle();
  const mayStop = useSession().may("editor") && job.status === "running";
  const stop = useMutation({
    mutationFn: () =>
      api.POST("/api/v1/bulk-jobs/{job_id}/stop", { params: { path: { job_id: job.id } } }),
    onSettled: invalidator("bulk-jobs"),
  });
  const starter = starterOf(job.created_by);
  const untouched = job.status === "stopped" ? job.matched - job.done - job.skipped : 0;
  const left: [string, string][] =
    untouched > 0 ? [[messages.untouched, formats.number(untouched)]] : [];
  const outcomes = STATUSES.filter((status) => job.outcomes[status]);
  return (
    <Page
      title={titleOf(job)}
      actions={
        mayStop && (
          <GuardedButton icon={Square} busy={stop.isPending} onClick={() => stop.mutate()}>
            {messages.stop}
          </GuardedButton>
        )
      }
    >
      <p className="row wrap muted">
        <Link to="/runs/bulk">{messages.jobs}</Link>
        {formats.time(job.created_at)}
        {starter && <span className="bulk-run">{runMessages.startedBy(starter)}</span>}
        {job.version && <span>v{job.version}</span>}
        <Conditions filter={job.filter} />
      </p>
      <StatTiles
        figures={[
          [runMessages.status, <JobBadge key="status" status={job.status} />],
          [messages.matched, formats.number(job.matched)],
          [messages.done[job.action], formats.number(job.done)],
          [messages.skipped, formats.number(job.skipped)],
          ...left,
        ]}
      />
      {!job.ended_at && (
        <progress
          className="bulk-progress"
          aria-label={messages.progress}
          value={job.done + job.skipped}
          max={job.matched}
        />
      )}
      {job.waiting && (
        <p className={job.waiting === "paused" ? "callout warn" : "callout"} role="status">
          {messages.waits[job.waiting]}
        </p>
      )}
      {outcomes.length > 0 && (
        <>
          <h2>{messages.outcomes}</h2>
          <p className="row wrap">
            {outcomes.map((status) => (
              <span key={status} className="row">
                <StatusBadge status={status} /> {formats.number(job.outcomes[status] ?? 0)}
              </span>
            ))}
          </p>
        </>
      )}
      {job.skipped > 0 && <SkippedRuns job={job} />}
    </Page>
  );
}

function SkippedRuns({ job }: { job: Job }) {
  const messages = useMessages();
  const runMessages = useRunMessages();
  const skipped = usePagedList(
    ["bulk-skipped", job.id, job.ended_at],
    (cursor) =>
      api.GET("/api/v1/bulk-jobs/{job_id}/skipped", {
        params: { path: { job_id: job.id }, query: { cursor } },
      }),
    !job.ended_at && POLL_MS,
  );
  const columns: Column<Skipped>[] = [
    {
      title: runMessages.run,
      cell: ({ run }) => (
        <Link className="bulk-run" to={`/runs/${run}`}>
          {run}
        </Link>
      ),
    },
    { title: runMessages.workflow, cell: (each) => each.workflow },
    {
      title: messages.reason,
      cell: ({ message, related_run }) => (
        <span>
          {message}. {related_run && <Link to={`/runs/${related_run}`}>{messages.related}</Link>}
        </span>
      ),
    },
  ];
  return (
    <>
      <h2>{messages.skippedRuns}</h2>
      <Reasons reasons={job.reasons} />
      <QueryResult query={skipped}>
        {(rows) => (
          <Table
            label={messages.skippedRuns}
            rows={rows}
            id={(each) => each.run}
            columns={columns}
          />
        )}
      </QueryResult>
      <LoadMore query={skipped} />
    </>
  );
}
