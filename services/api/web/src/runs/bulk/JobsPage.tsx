import { ListChecks } from "lucide-react";
import { Link } from "react-router";
import { api } from "../../api/client";
import { usePagedList } from "../../api/queries";
import { useFormats } from "../../ui/messages";
import { Page } from "../../ui/Page";
import { EmptyState, LoadMore, QueryResult } from "../../ui/states";
import { type Column, Table } from "../../ui/Table";
import { useMessages as useRunMessages } from "../messages";
import { Conditions, type Job, JobBadge, useJobTitle } from "./common";
import { useMessages } from "./messages";

export function Component() {
  const messages = useMessages();
  const runMessages = useRunMessages();
  const formats = useFormats();
  const titleOf = useJobTitle();
  const jobs = usePagedList(["bulk-jobs"], (cursor) =>
    api.GET("/api/v1/bulk-jobs", { params: { query: { cursor } } }),
  );
  const columns: Column<Job>[] = [
    {
      title: runMessages.started,
      cell: (job) => <Link to={`/runs/bulk/${job.id}`}>{formats.time(job.created_at)}</Link>,
    },
    { title: messages.action, cell: titleOf },
    { title: messages.filter, cell: (job) => <Conditions filter={job.filter} /> },
    { title: runMessages.status, cell: (job) => <JobBadge status={job.status} /> },
    {
      title: messages.progress,
      number: true,
      cell: (job) => `${formats.number(job.done + job.skipped)}/${formats.number(job.matched)}`,
    },
    { title: messages.skipped, number: true, cell: (job) => formats.number(job.skipped) },
  ];
  return (
    <Page title={messages.jobs} hint={messages.jobsHint}>
      <QueryResult query={jobs}>
        {(rows) =>
          rows.length ? (
            <Table label={messages.jobs} rows={rows} id={(job) => job.id} columns={columns} />
          ) : (
            <EmptyState icon={ListChecks} title={messages.noJob} hint={messages.noJobHint} />
          )
        }
      </QueryResult>
      <LoadMore query={jobs} />
    </Page>
  );
}
