import "../runs/runs.css";
import "../forks/forks.css";
import "./evaluations.css";
import { useMutation, useQuery } from "@tanstack/react-query";
import { GitCompareArrows, RotateCw, Square } from "lucide-react";
import { useState } from "react";
import { useNavigate, useParams } from "react-router";
import { api, read } from "../api/client";
import { LIVE, POLL_MS, refreshing, useList } from "../api/queries";
import { useSession } from "../auth/session";
import { Button, Menu, MenuItem } from "../ui/controls";
import { Page } from "../ui/Page";
import { Loaded, More } from "../ui/states";
import { Tiles } from "../ui/Tiles";
import { MetricCard } from "./charts";
import { type Evaluation, Progress, RanOn, unlessDeleted, useFigures, useNameOf } from "./parts";
import { BriefScores, Outcome, RowFold } from "./Rows";
import { StartDialog } from "./StartDialog";
import { useWords } from "./words";

export function Component() {
  const { id = "" } = useParams();
  const params = { path: { evaluation: id } };
  const query = useQuery({
    queryKey: ["evaluation", id],
    queryFn: () => read(api.GET("/api/v1/evaluations/{evaluation}", { params })),
    ...LIVE,
    refetchInterval: ({ state: { data } }) => (data && !data.ended_at ? 1000 : POLL_MS),
  });
  return (
    <Loaded query={unlessDeleted(query)}>
      {(data) => <EvaluationView key={id} evaluation={data} />}
    </Loaded>
  );
}

function EvaluationView({ evaluation }: { evaluation: Evaluation }) {
  const { id, ended_at, totals } = evaluation;
  const words = useWords();
  const figures = useFigures()(evaluation);
  const title = useNameOf()(evaluation);
  const rows = useList(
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
        <Progress of={evaluation} />
        <RanOn of={evaluation} />
      </div>
      {totals && (
        <>
          {totals.refused > 0 && <p className="callout bad">{words.refused(totals.refused)}</p>}
          <div className="metrics">
            {totals.metrics.map((metric) => (
              <MetricCard key={metric.name} metric={metric} />
            ))}
          </div>
          <Tiles figures={figures} />
        </>
      )}
      <Loaded query={rows}>
        {(items) => (
          <section className="card step compared" aria-label={words.rows}>
            {items.map((row) => (
              <RowFold key={row.index} row={row} brief={<BriefScores row={row} />}>
                <Outcome row={row} />
              </RowFold>
            ))}
          </section>
        )}
      </Loaded>
      <More query={rows} />
    </Page>
  );
}

function Actions({ evaluation }: { evaluation: Evaluation }) {
  const { id, status, ended_at } = evaluation;
  const words = useWords();
  const mayEdit = useSession().may("editor");
  const [starting, setStarting] = useState(false);
  const cancel = useMutation({
    mutationFn: () =>
      api.POST("/api/v1/evaluations/{evaluation}/cancel", { params: { path: { evaluation: id } } }),
    onSettled: refreshing("evaluation", id),
  });
  return (
    <>
      {ended_at && <CompareMenu evaluation={evaluation} />}
      {mayEdit && ended_at && (
        <Button icon={RotateCw} onClick={() => setStarting(true)}>
          {words.again}
        </Button>
      )}
      {mayEdit && status === "running" && (
        <Button icon={Square} busy={cancel.isPending} onClick={() => cancel.mutate()}>
          {words.cancel}
        </Button>
      )}
      {starting && mayEdit && (
        <StartDialog previous={evaluation} onClose={() => setStarting(false)} />
      )}
    </>
  );
}

function CompareMenu({ evaluation: { id, workflow, created_at } }: { evaluation: Evaluation }) {
  const words = useWords();
  const nameOf = useNameOf();
  const navigate = useNavigate();
  const { data = [] } = useList(["evaluations", workflow], (cursor) =>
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
    <Menu button={<Button icon={GitCompareArrows}>{words.compare}</Button>}>
      {others.map((other) => (
        <MenuItem key={other.id} onSelect={() => compare(other)}>
          <span className="grow clip">{nameOf(other)}</span>
          {other.outcome !== "complete" && <Progress of={other} />}
        </MenuItem>
      ))}
    </Menu>
  );
}
