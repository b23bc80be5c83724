import "./runs.css";
import { useMutation, useQuery } from "@tanstack/react-query";
import { ExternalLink, RotateCw, Square } from "lucide-react";
import { useMemo, useState } from "react";
import { Link, useParams } from "react-router";
import { api, read, type Schemas } from "../api/client";
import { refreshing } from "../api/queries";
import { Request } from "../approvals/Request";
import { useSession } from "../auth/session";
import { WorkflowGraph } from "../editor/canvas/WorkflowGraph";
import { ForkButton } from "../forks/ForkButton";
import { Forks, Source } from "../forks/Links";
import { AddToTable } from "../tables/AddToTable";
import { Button, CopyButton } from "../ui/controls";
import { Page } from "../ui/Page";
import { Loaded } from "../ui/states";
import { Tiles } from "../ui/Tiles";
import { useFormats } from "../ui/words";
import { StatusBadge, secondsBetween, tokensOf } from "./parts";
import { StepDetails } from "./StepDetails";
import { Timeline } from "./Timeline";
import { useWords } from "./words";

type Run = Schemas["Run"];
type Step = Schemas["StepView"];

export function Component() {
  const { id = "" } = useParams();
  const path = { run_id: id };
  const query = useQuery({
    queryKey: ["run", id],
    // In this order, so that the steps of a run that has ended are all there.
    queryFn: async () => ({
      run: await read(api.GET("/api/v1/runs/{run_id}", { params: { path } })),
      steps: (await read(api.GET("/api/v1/runs/{run_id}/steps", { params: { path } }))).items,
    }),
    refetchInterval: ({ state }) =>
      !state.data?.run.ended_at && (state.data?.run.status === "running" ? 1500 : 4000),
  });
  return <Loaded query={query}>{(data) => <RunView key={id} {...data} />}</Loaded>;
}

function RunView({ run, steps }: { run: Run; steps: Step[] }) {
  const words = useWords();
  const formats = useFormats();
  const { data: about } = useQuery({
    queryKey: ["run-origin", run.id],
    staleTime: Number.POSITIVE_INFINITY,
    queryFn: () =>
      read(api.GET("/api/v1/runs/{run_id}/origin", { params: { path: { run_id: run.id } } })),
  });
  const [chosen, choose] = useState<string>();
  const step =
    steps.find((each) => each.id === chosen) ??
    steps.find((each) => each.status === "failed") ??
    steps.findLast((each) => each.status !== "skipped");
  const progress = useMemo(() => progressOf(steps), [steps]);
  const requests = run.awaiting.flatMap((each) => each.approval ?? []);

  return (
    <Page title={run.workflow} actions={<Actions run={run} traceUrl={about?.trace_url} />}>
      <p className="row wrap muted" style={{ marginTop: -14 }}>
        <Link to={`/workflows/${run.workflow}`}>
          {run.workflow} {run.version ? `v${run.version}` : words.draft}
        </Link>
        {formats.time(run.created_at)}
        <code>{run.id}</code>
        <CopyButton text={run.id} />
        {run.parent && <Link to={`/runs/${run.parent}`}>{words.parent}</Link>}
        {run.evaluation && <Link to={`/evaluations/${run.evaluation}`}>{words.evaluation}</Link>}
      </p>
      <Source run={run} />
      <Tiles
        figures={[
          [words.status, <StatusBadge key="status" status={run.status} />],
          [words.duration, formats.duration(secondsBetween(run.created_at, run.ended_at))],
          [words.tokens, formats.number(tokensOf(run.usage))],
          [words.cost, formats.cost(run.usage.cost)],
        ]}
      />
      {run.error && (
        <p className="callout bad">
          <code>{run.error.code}</code> {run.error.message}
        </p>
      )}
      {requests.slice(0, 5).map((request) => (
        <Request key={request} id={request} onDecided={refreshing("run", run.id)} />
      ))}
      <section className="card run-graph" aria-label={words.graph}>
        {about && (
          <WorkflowGraph
            source={about.source}
            progress={progress}
            selected={step?.node}
            onSelect={(node) => choose(steps.find((each) => each.node === node)?.id ?? chosen)}
          />
        )}
      </section>
      <div className="run-steps">
        <Timeline run={run} steps={steps} chosen={step?.id} onChoose={choose} />
        {step && <StepDetails step={step} action={<ForkButton run={run.id} step={step} />} />}
      </div>
      <Forks run={run.id} />
    </Page>
  );
}

/** A node that ran several times shows the status that most needs a look. */
function progressOf(steps: Step[]): Record<string, Step["status"]> {
  const order = ["skipped", "succeeded", "cancelled", "failed", "running"];
  const sorted = steps.toSorted((a, b) => order.indexOf(a.status) - order.indexOf(b.status));
  return Object.fromEntries(sorted.map((step) => [step.node, step.status]));
}

function Actions({ run, traceUrl }: { run: Run; traceUrl?: string | null }) {
  const words = useWords();
  const { may } = useSession();
  const act = useMutation({
    mutationFn: (action: "cancel" | "retry") =>
      api.POST(`/api/v1/runs/{run_id}/${action}`, { params: { path: { run_id: run.id } } }),
    onSettled: refreshing("run", run.id),
  });
  return (
    <>
      {traceUrl ? (
        <a className="button" href={traceUrl} target="_blank" rel="noreferrer">
          <ExternalLink /> {words.trace}
        </a>
      ) : (
        <small className="row muted">
          {words.trace} <code>{run.trace_id}</code>
        </small>
      )}
      <AddToTable run={run} />
      {may("editor") && !run.ended_at && (
        <Button icon={Square} busy={act.isPending} onClick={() => act.mutate("cancel")}>
          {words.cancel}
        </Button>
      )}
      {may("editor") && run.status === "failed" && (
        <Button
          look="primary"
          icon={RotateCw}
          busy={act.isPending}
          onClick={() => act.mutate("retry")}
        >
          {words.retry}
        </Button>
      )}
    </>
  );
}
