import "../runs/runs.css";
import "../forks/forks.css";
import "./evaluations.css";
import { useMutation, useQuery } from "@tanstack/react-query";
import { GitCompareArrows, RotateCw, Square } from "lucide-react";
import { useState } from "react";
import { useNavigate, useParams } from "react-router";
import { api, read } from "../api/client";
import { invalidator, LIVE_QUERY, POLL_MS, usePagedList } from "../api/queries";
import { useSession } from "../auth/session";
import { Button, Menu, MenuItem } from "../ui/controls";
import { Page } from "../ui/Page";
import { StatTiles } from "../ui/StatTiles";
import { LoadMore, QueryResult } from "../ui/states";
import { MetricCard } from "./charts";
import { useMessages } from "./messages";
import { CollapsibleRow, RowOutcome, ScoreSummary } from "./Rows";
import { StartDialog } from "./StartDialog";
import {
  type Evaluation,
  EvaluationStatus,
  EvaluationSubject,
  unlessDeleted,
  useEvaluationName,
  useFigures,
} from "./summary";

export function Component() {
  const { id = "" } = useParams();
  const params = { path: { evaluation: id } };
  const query = useQuery({
    queryKey: ["evaluation", id],
    queryFn: () => read(api.GET("/api/v1/evaluations/{evaluation}", { params })),
    ...LIVE_QUERY,
    refetchInterval: ({ state: { data } }) => (data && !data.ended_at ? 1000 : POLL_MS),
  });
  return (
    <QueryResult query={unlessDeleted(query)}>
      {(data) => <EvaluationView key={id} evaluation={data} />}
    </QueryResult>
  );
}

function EvaluationView({ evaluation }: { evaluation: Evaluation }) {
  const { id, ended_at, totals } = evaluation;
  const messages = useMessages();
  const figures = useFigures()(evaluation);
  const title = useEvaluationName()(evaluation);
  const rows = usePagedList(
    // Read afresh once it has ended, so that no row is left showing as running.
    ["evaluated-rows", id, ended_at],
    (cursor) =>
      api.GET("/api/v1/evaluations/{evaluation}/rows", {
        params: { path: { evaluation: id }, query: { cursor } },
      }),
    ended_at ? false : 2000,
  );
  return (
    <Page title={title} actions={<Actions evaluation={evaluation} />}>
      <div className="row wrap">
        <EvaluationStatus of={evaluation} />
        <EvaluationSubject of={evaluation} />
      </div>
      {evaluation.stalled && <p className="callout warn">{evaluation.stalled.message}</p>}
      {totals && (
        <>
          {totals.refused > 0 && <p className="callout bad">{messages.refused(totals.refused)}</p>}
          <div className="metrics">
            {totals.metrics.map((metric) => (
              <MetricCard key={metric.name} metric={metric} />
            ))}
          </div>
          <StatTiles figures={figures} />
        </>
      )}
      <QueryResult query={rows}>
        {(items) => (
          <section className="card step compared" aria-label={messages.rows}>
            {items.map((row) => (
              <CollapsibleRow key={row.index} row={row} brief={<ScoreSummary row={row} />}>
                <RowOutcome row={row} />
              </CollapsibleRow>
            ))}
          </section>
        )}
      </QueryResult>
      <LoadMore query={rows} />
    </Page>
  );
}

function Actions({ evaluation }: { evaluation: Evaluation }) {
  const { id, status, ended_at } = evaluation;
  const messages = useMessages();
  const mayEdit = useSession().may("editor");
  const [starting, setStarting] = useState(false);
  const cancel = useMutation({
    mutationFn: () =>
      api.POST("/api/v1/evaluations/{evaluation}/cancel", { params: { path: { evaluation: id } } }),
    onSettled: invalidator("evaluation", id),
  });
  return (
    <>
      {ended_at && <CompareMenu evaluation={evaluation} />}
      {mayEdit && ended_at && (
        <Button icon={RotateCw} onClick={() => setStarting(true)}>
          {messages.again}
        </Button>
      )}
      {mayEdit && status === "running" && (
        <Button icon={Square} busy={cancel.isPending} onClick={() => cancel.mutate()}>
          {messages.cancel}
        </Button>
      )}
      {starting && mayEdit && (
        <StartDialog previous={evaluation} onClose={() => setStarting(false)} />
      )}
    </>
  );
}

function CompareMenu({ evaluation: { id, workflow, created_at } }: { evaluation: Evaluation }) {
  const messages = useMessages();
  const nameOf = useEvaluationName();
  const navigate = useNavigate();
  const { data = [] } = usePagedList(["evaluations", workflow], (cursor) =>
    api.GET("/api/v1/evaluations", { params: { query: { workflow, cursor } } }),
  );
  const others = data.filter((each) => each.ended_at && each.id !== id);
  if (!others.length) return null;
  function compare(other: Evaluation) {
    const isOlder = Date.parse(other.created_at) < Date.parse(created_at);
    const [after, before] = isOlder ? [id, other.id] : [other.id, id];
    navigate(`/evaluations/${after}/compare/${before}`);
  }
  return (
    <Menu button={<Button icon={GitCompareArrows}>{messages.compare}</Button>}>
      {others.map((other) => (
        <MenuItem key={other.id} onSelect={() => compare(other)}>
          <span className="grow clip">{nameOf(other)}</span>
          {other.outcome !== "complete" && <EvaluationStatus of={other} />}
        </MenuItem>
      ))}
    </Menu>
  );
}
