import { GitFork } from "lucide-react";
import { Link } from "react-router";
import { api, type Schemas } from "../api/client";
import { useList } from "../api/queries";
import { StatusBadge } from "../runs/parts";
import { useWords as useRunWords } from "../runs/words";
import { More } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { useFormats } from "../ui/words";
import { useWords } from "./words";

type Run = Schemas["RunSummary"];

export function Source({ run: { id, forked_from: point } }: { run: Run }) {
  const words = useWords();
  if (!point) return null;
  return (
    <p className="callout accent row wrap">
      <GitFork />
      <span className="grow">{words.forkedAt(point.node)}</span>
      <Link to={`/runs/${point.run}`}>{words.source}</Link>
      <Link to={`/runs/${point.run}/compare/${id}`}>{words.compare}</Link>
    </p>
  );
}

export function Forks({ run }: { run: string }) {
  const words = useWords();
  const runWords = useRunWords();
  const formats = useFormats();
  const forks = useList(["forks", run], (cursor) =>
    api.GET("/api/v1/runs/{run_id}/forks", {
      params: { path: { run_id: run }, query: { cursor } },
    }),
  );
  if (!forks.data?.length) return null;
  const columns: Column<Run>[] = [
    {
      title: runWords.started,
      cell: (fork) => <Link to={`/runs/${fork.id}`}>{formats.time(fork.created_at)}</Link>,
    },
    { title: words.from, cell: (fork) => fork.forked_from?.node },
    { title: words.version, cell: (fork) => (fork.version ? `v${fork.version}` : runWords.draft) },
    { title: runWords.status, cell: (fork) => <StatusBadge status={fork.status} /> },
    {
      title: "",
      cell: (fork) => <Link to={`/runs/${run}/compare/${fork.id}`}>{words.compare}</Link>,
    },
  ];
  return (
    <>
      <h2>{words.forks}</h2>
      <Table label={words.forks} rows={forks.data} id={(fork) => fork.id} columns={columns} />
      <More query={forks} />
    </>
  );
}
