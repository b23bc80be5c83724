import { Activity } from "lucide-react";
import { Link, useSearchParams } from "react-router";
import { api, type Schemas } from "../api/client";
import { useList } from "../api/queries";
import { Filter } from "../ui/Filter";
import { Page } from "../ui/Page";
import { Badge, Empty, Loaded, More } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { useFormats } from "../ui/words";
import { StatusBadge, secondsBetween, tokensOf, WorkflowFilter } from "./parts";
import { useWords } from "./words";

type Run = Schemas["RunSummary"];

const STATUSES = ["queued", "running", "waiting", "succeeded", "failed", "cancelled"] as const;

export function Component() {
  const words = useWords();
  const formats = useFormats();
  const [params] = useSearchParams();
  const query = {
    workflow: params.get("workflow") ?? undefined,
    status: STATUSES.find((each) => each === params.get("status")),
  };
  const runs = useList(
    ["runs", query],
    (cursor) => api.GET("/api/v1/runs", { params: { query: { ...query, cursor } } }),
    5000,
  );
  const statuses = STATUSES.map((each): [string, string] => [each, words.statuses[each]]);
  const columns: Column<Run>[] = [
    {
      title: words.started,
      cell: (run) => <Link to={`/runs/${run.id}`}>{formats.time(run.created_at)}</Link>,
    },
    {
      title: words.workflow,
      cell: (run) => (
        <>
          {run.workflow}{" "}
          <span className="muted">{run.version ? `v${run.version}` : words.draft}</span>{" "}
          {run.forked_from && <Badge>{words.fork}</Badge>}
          {run.evaluation && <Badge>{words.evaluation}</Badge>}
        </>
      ),
    },
    {
      title: words.status,
      cell: (run) => (
        <span className="row">
          <StatusBadge status={run.status} />
          {run.error && <code className="muted">{run.error.code}</code>}
        </span>
      ),
    },
    {
      title: words.duration,
      number: true,
      cell: (run) => run.ended_at && formats.duration(secondsBetween(run.created_at, run.ended_at)),
    },
    { title: words.tokens, number: true, cell: (run) => formats.number(tokensOf(run.usage)) },
    { title: words.cost, number: true, cell: (run) => formats.cost(run.usage.cost) },
  ];
  const filters = (
    <>
      <WorkflowFilter />
      <Filter name="status" label={words.status} options={[["", words.anyStatus], ...statuses]} />
    </>
  );
  return (
    <Page title={words.runs} actions={filters}>
      <Loaded query={runs}>
        {(rows) =>
          rows.length ? (
            <Table label={words.runs} rows={rows} id={(run) => run.id} columns={columns} />
          ) : (
            <Empty icon={Activity} title={words.none} hint={words.noneHint} />
          )
        }
      </Loaded>
      <More query={runs} />
    </Page>
  );
}
