import "./evaluations.css";
import { ClipboardCheck, Play } from "lucide-react";
import { useState } from "react";
import { Link, useSearchParams } from "react-router";
import { api } from "../api/client";
import { invalidator, usePagedList } from "../api/queries";
import { useSession } from "../auth/session";
import { WorkflowFilter } from "../runs/common";
import { useMessages as useRunMessages } from "../runs/messages";
import { useMetricName } from "../runs/useMetricName";
import { Button } from "../ui/controls";
import { DeleteButton } from "../ui/DeleteButton";
import { useFormats } from "../ui/messages";
import { Page } from "../ui/Page";
import { Badge, EmptyState, LoadMore, QueryResult } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { useMessages } from "./messages";
import { StartDialog } from "./StartDialog";
import {
  type Evaluation,
  EvaluationStatus,
  useEvaluationName,
  useFormatMean,
  useVersionLabel,
} from "./summary";

export function Component() {
  const messages = useMessages();
  const runMessages = useRunMessages();
  const formats = useFormats();
  const nameOf = useEvaluationName();
  const versionOf = useVersionLabel();
  const mayEdit = useSession().may("editor");
  const workflow = useSearchParams()[0].get("workflow") ?? undefined;
  const [starting, setStarting] = useState(false);
  const evaluations = usePagedList(
    ["evaluations", workflow],
    (cursor) => api.GET("/api/v1/evaluations", { params: { query: { workflow, cursor } } }),
    3000,
  );
  const remove = (evaluation: string) =>
    api
      .DELETE("/api/v1/evaluations/{evaluation}", { params: { path: { evaluation } } })
      .then(invalidator("evaluations"));
  const columns: Column<Evaluation>[] = [
    {
      title: messages.evaluation,
      cell: (each) => <Link to={`/evaluations/${each.id}`}>{nameOf(each)}</Link>,
    },
    {
      title: runMessages.workflow,
      cell: (each) => (
        <>
          {each.workflow} <span className="muted">{versionOf(each)}</span>
        </>
      ),
    },
    { title: runMessages.status, cell: (each) => <EvaluationStatus of={each} /> },
    { title: messages.scores, cell: (each) => <Means of={each} /> },
    { title: messages.rows, number: true, cell: (each) => formats.number(each.rows) },
    {
      title: runMessages.cost,
      number: true,
      cell: ({ totals }) => totals && formats.cost(totals.usage.cost),
    },
    {
      title: "",
      cell: (each) =>
        mayEdit &&
        each.ended_at && (
          <DeleteButton
            name={nameOf(each)}
            warning={messages.removal}
            onRemove={() => remove(each.id)}
          />
        ),
    },
  ];
  const actions = (
    <>
      <WorkflowFilter />
      {mayEdit && (
        <Button look="primary" icon={Play} onClick={() => setStarting(true)}>
          {messages.new}
        </Button>
      )}
    </>
  );
  return (
    <Page title={messages.title} hint={messages.hint} actions={actions}>
      <QueryResult query={evaluations}>
        {(items) =>
          items.length ? (
            <Table label={messages.title} rows={items} id={(each) => each.id} columns={columns} />
          ) : (
            <EmptyState icon={ClipboardCheck} title={messages.none} hint={messages.noneHint} />
          )
        }
      </QueryResult>
      <LoadMore query={evaluations} />
      {starting && mayEdit && (
        <StartDialog suggested={workflow} onClose={() => setStarting(false)} />
      )}
    </Page>
  );
}

function Means({ of: { totals, rows } }: { of: Evaluation }) {
  const messages = useMessages();
  const formats = useFormats();
  const mean = useFormatMean();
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
              {messages.over(formats.number(scored + failed), formats.number(rows))}
            </span>
          )}
        </small>
      ))}
      {totals.incomplete > 0 && <Badge tone="warn">{messages.missingOn(totals.incomplete)}</Badge>}
    </span>
  );
}
