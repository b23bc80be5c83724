import "./evaluations.css";
import { ClipboardCheck, Play } from "lucide-react";
import { useState } from "react";
import { Link, useSearchParams } from "react-router";
import { api } from "../api/client";
import { refreshing, useList } from "../api/queries";
import { useSession } from "../auth/session";
import { WorkflowFilter } from "../runs/parts";
import { useMetricName } from "../runs/useMetricName";
import { useWords as useRunWords } from "../runs/words";
import { Button } from "../ui/controls";
import { Page } from "../ui/Page";
import { Removal } from "../ui/Removal";
import { Badge, Empty, Loaded, More } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { useFormats } from "../ui/words";
import { type Evaluation, Progress, useMean, useNameOf, useVersionOf } from "./parts";
import { StartDialog } from "./StartDialog";
import { useWords } from "./words";

export function Component() {
  const words = useWords();
  const runWords = useRunWords();
  const formats = useFormats();
  const nameOf = useNameOf();
  const versionOf = useVersionOf();
  const mayEdit = useSession().may("editor");
  const workflow = useSearchParams()[0].get("workflow") ?? undefined;
  const [starting, setStarting] = useState(false);
  const evaluations = useList(
    ["evaluations", workflow],
    (cursor) => api.GET("/api/v1/evaluations", { params: { query: { workflow, cursor } } }),
    3000,
  );
  const remove = (evaluation: string) =>
    api
      .DELETE("/api/v1/evaluations/{evaluation}", { params: { path: { evaluation } } })
      .then(refreshing("evaluations"));
  const columns: Column<Evaluation>[] = [
    {
      title: words.evaluation,
      cell: (each) => <Link to={`/evaluations/${each.id}`}>{nameOf(each)}</Link>,
    },
    {
      title: runWords.workflow,
      cell: (each) => (
        <>
          {each.workflow} <span className="muted">{versionOf(each)}</span>
        </>
      ),
    },
    { title: runWords.status, cell: (each) => <Progress of={each} /> },
    { title: words.scores, cell: (each) => <Means of={each} /> },
    { title: words.rows, number: true, cell: (each) => formats.number(each.rows) },
    {
      title: runWords.cost,
      number: true,
      cell: ({ totals }) => totals && formats.cost(totals.usage.cost),
    },
    {
      title: "",
      cell: (each) =>
        mayEdit &&
        each.ended_at && (
          <Removal name={nameOf(each)} warning={words.removal} onRemove={() => remove(each.id)} />
        ),
    },
  ];
  const actions = (
    <>
      <WorkflowFilter />
      {mayEdit && (
        <Button look="primary" icon={Play} onClick={() => setStarting(true)}>
          {words.new}
        </Button>
      )}
    </>
  );
  return (
    <Page title={words.title} hint={words.hint} actions={actions}>
      <Loaded query={evaluations}>
        {(items) =>
          items.length ? (
            <Table label={words.title} rows={items} id={(each) => each.id} columns={columns} />
          ) : (
            <Empty icon={ClipboardCheck} title={words.none} hint={words.noneHint} />
          )
        }
      </Loaded>
      <More query={evaluations} />
      {starting && mayEdit && (
        <StartDialog suggested={workflow} onClose={() => setStarting(false)} />
      )}
    </Page>
  );
}

function Means({ of: { totals, rows } }: { of: Evaluation }) {
  const words = useWords();
  const formats = useFormats();
  const mean = useMean();
  const metricName = useMetricName();
  if (!totals) return null;
  return (
    <span className="row wrap">
      {totals.metrics.map(({ name, overall, scored, failed }) => (
        <small key={name}>
          <span className="muted">{metricName(name)}</span> <b>{mean(overall)}</b>
          {overall !== null && scored + failed < rows && (
            <span className="muted">
              {" "}
              {words.over(formats.number(scored + failed), formats.number(rows))}
            </span>
          )}
        </small>
      ))}
      {totals.incomplete > 0 && <Badge tone="warn">{words.missingOn(totals.incomplete)}</Badge>}
    </span>
  );
}
