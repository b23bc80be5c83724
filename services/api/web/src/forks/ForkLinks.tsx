import { GitFork } from "lucide-react";
import { Link } from "react-router";
import { api, type Schemas } from "../api/client";
import { usePagedList } from "../api/queries";
import { StatusBadge } from "../runs/common";
import { useMessages as useRunMessages } from "../runs/messages";
import { useFormats } from "../ui/messages";
import { LoadMore } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { useMessages } from "./messages";

type Run = Schemas["RunSummary"];

export function ForkSource({ run: { id, forked_from: point } }: { run: Run }) {
  const messages = useMessages();
  if (!point) return null;
  return (
    <p className="callout accent row wrap">
      <GitFork />
      <span className="grow">{messages.forkedAt(point.node)}</span>
      <Link to={`/runs/${point.run}`}>{messages.source}</Link>
      <Link to={`/runs/${point.run}/compare/${id}`}>{messages.compare}</Link>
    </p>
  );
}

export function ForkList({ run }: { run: string }) {
  const messages = useMessages();
  const runMessages = useRunMessages();
  const formats = useFormats();
  const forks = usePagedList(["forks", run], (cursor) =>
    api.GET("/api/v1/runs/{run_id}/forks", {
      params: { path: { run_id: run }, query: { cursor } },
    }),
  );
  if (!forks.data?.length) return null;
  const columns: Column<Run>[] = [
    {
      title: runMessages.started,
      cell: (fork) => <Link to={`/runs/${fork.id}`}>{formats.time(fork.created_at)}</Link>,
    },
    { title: messages.from, cell: (fork) => fork.forked_from?.node },
    {
      title: messages.version,
      cell: (fork) => (fork.version ? `v${fork.version}` : runMessages.draft),
    },
    { title: runMessages.status, cell: (fork) => <StatusBadge status={fork.status} /> },
    {
      title: "",
      cell: (fork) => <Link to={`/runs/${run}/compare/${fork.id}`}>{messages.compare}</Link>,
    },
  ];
  return (
    <>
      <h2>{messages.forks}</h2>
      <Table label={messages.forks} rows={forks.data} id={(fork) => fork.id} columns={columns} />
      <LoadMore query={forks} />
    </>
  );
}
