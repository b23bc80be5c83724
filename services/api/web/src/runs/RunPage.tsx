import "./runs.css";
import { useMutation, useQuery } from "@tanstack/react-query";
import { ExternalLink, Square } from "lucide-react";
import { useMemo, useState } from "react";
import { Link, useParams } from "react-router";
import { api, read, type Schemas } from "../api/client";
import { invalidator } from "../api/queries";
import { LiveApproval } from "../approvals/LiveApproval";
import { starterOf } from "../approvals/starter";
import { useStableList } from "../approvals/useStableList";
import { useSession } from "../auth/session";
import { AwaitedConnection } from "../connections/AwaitedConnection";
import { WorkflowGraph } from "../editor/canvas/WorkflowGraph";
import { ForkButton } from "../forks/ForkButton";
import { ForkList, ForkSource } from "../forks/ForkLinks";
import { PausedRun } from "../pauses/PausedRun";
import { AddToTable } from "../tables/AddToTable";
import { Button, CopyButton } from "../ui/controls";
import { GuardedButton } from "../ui/GuardedButton";
import { useFormats } from "../ui/messages";
import { Page } from "../ui/Page";
import { StatTiles } from "../ui/StatTiles";
import { QueryResult } from "../ui/states";
import { ReplacementLinks } from "./bulk/ReplacementLinks";
import {
  ErrorNote,
  StatusBadge,
  type StepStatus,
  secondsBetween,
  statusOf,
  tokensOf,
  useCacheFigures,
} from "./common";
import { failedStep } from "./failedStep";
import { useMessages } from "./messages";
import { RetryButton } from "./RetryButton";
import { StepDetails } from "./StepDetails";
import { Tags } from "./search/Tags";
import { Timeline } from "./Timeline";
import { useRunWithSteps } from "./useRunWithSteps";

type Run = Schemas["Run"];
type Step = Schemas["StepView"];

const REQUESTS_AT_ONCE = 5;

export function Component() {
  const { id = "" } = useParams();
  return <FollowedRun key={id} id={id} />;
}

function FollowedRun({ id }: { id: string }) {
  const { query, more } = useRunWithSteps(id);
  return (
    <QueryResult query={query}>
      {({ run, steps, cursor }) => (
        <RunView run={run} steps={steps} more={cursor === null ? undefined : more} />
      )}
    </QueryResult>
  );
}

type More = ReturnType<typeof useRunWithSteps>["more"];

function RunView({ run, steps, more }: { run: Run; steps: Step[]; more?: More }) {
  const messages = useMessages();
  const formats = useFormats();
  const cacheFigures = useCacheFigures(run.usage);
  const { data: about } = useQuery({
    // A resume may start a queued run on a later version.
    queryKey: ["run-origin", run.id, run.version],
    staleTime: Number.POSITIVE_INFINITY,
    queryFn: () =>
      read(api.GET("/api/v1/runs/{run_id}/origin", { params: { path: { run_id: run.id } } })),
  });
  const starter = starterOf(about?.started_by);
  const [chosen, choose] = useState<string>();
  const failed = failedStep(run, steps);
  const step =
    steps.find((each) => each.id === chosen) ??
    failed ??
    steps.findLast((each) => each.status !== "skipped");
  const progress = useMemo(() => progressOf(run, steps), [run, steps]);
  const awaited = run.awaiting.flatMap((each) => each.approval ?? []);
  const requests = useStableList(awaited.slice(0, REQUESTS_AT_ONCE), String);
  const unshown = awaited.filter((each) => !requests.includes(each)).length;
  const awaitedConnections = new Map(
    run.awaiting.flatMap(({ connection, message }) => (connection ? [[connection, message]] : [])),
  );
  function chooseNode(node: string) {
    const own = steps.filter((each) => each.node === node);
    const first = own.find((each) => each === failed) ?? own.find((each) => each.error) ?? own[0];
    choose(first?.id ?? chosen);
  }

  return (
    <Page
      title={run.workflow}
      actions={<Actions run={run} failed={failed} traceUrl={about?.trace_url} />}
    >
      <p className="row wrap muted run-about">
        <Link to={`/workflows/${run.workflow}`}>
          {run.workflow} {run.version ? `v${run.version}` : messages.draft}
        </Link>
        {formats.time(run.created_at)}
        {starter && <span style={{ overflowWrap: "anywhere" }}>{messages.startedBy(starter)}</span>}
        <code>{run.id}</code>
        <CopyButton text={run.id} />
        {run.parent && <Link to={`/runs/${run.parent}`}>{messages.parent}</Link>}
        {run.evaluation && <Link to={`/evaluations/${run.evaluation}`}>{messages.evaluation}</Link>}
        <Tags tags={run.tags} />
      </p>
      <ForkSource run={run} />
      <ReplacementLinks run={run} />
      <StatTiles
        figures={[
          [messages.status, <StatusBadge key="status" status={run.status} />],
          [messages.duration, formats.duration(secondsBetween(run.created_at, run.ended_at))],
          [messages.tokens, formats.number(tokensOf(run.usage))],
          ...cacheFigures,
          [messages.cost, formats.cost(run.usage.cost)],
        ]}
      />
      {requests.map((request) => (
        <LiveApproval key={request} id={request} onDecided={invalidator("run", run.id)} />
      ))}
      {unshown > 0 && <Link to="/approvals">{messages.moreRequests(unshown)}</Link>}
      {[...awaitedConnections].map(([name, reason]) => (
        <AwaitedConnection key={name} {...{ name, reason }} />
      ))}
      {run.error && <ErrorNote error={run.error} />}
      <PausedRun run={run} />
      {run.stalled && (
        <p className="callout warn" role="status">
          {messages.stalled(run.stalled.message)}
        </p>
      )}
      {more && (
        <p className="callout warn row wrap" role="status">
          <span>
            {messages.firstSteps(formats.number(steps.length))}{" "}
            {run.error?.node && !failed && messages.failedLater(run.error.node)}
          </span>
          <Button busy={more.isPending} onClick={() => more.mutate()}>
            {messages.moreSteps}
          </Button>
        </p>
      )}
      <section className="card run-graph" aria-label={messages.graph}>
        {about && (
          <WorkflowGraph
            source={about.source}
            progress={progress}
            selected={step?.node}
            onSelect={chooseNode}
          />
        )}
      </section>
      <div className="run-steps">
        <Timeline run={run} steps={steps} chosen={step?.id} onChoose={choose} />
        {step && (
          <StepDetails
            step={step}
            status={statusOf(step, run)}
            action={<ForkButton run={run.id} step={step} />}
          />
        )}
      </div>
      <ForkList run={run.id} />
    </Page>
  );
}

/**
 * Gives each node's status. A node that ran several times shows the status that most needs a look.
 */
function progressOf(run: Run, steps: Step[]): Record<string, StepStatus> {
  const order = ["skipped", "succeeded", "cancelled", "failed", "running"];
  const sorted = steps.toSorted((a, b) => order.indexOf(a.status) - order.indexOf(b.status));
  return Object.fromEntries(sorted.map((step) => [step.node, statusOf(step, run)]));
}

function Actions({ run, failed, traceUrl }: { run: Run; failed?: Step; traceUrl?: string | null }) {
  const messages = useMessages();
  const { may } = useSession();
  const cancel = useMutation({
    mutationFn: () =>
      api.POST("/api/v1/runs/{run_id}/cancel", { params: { path: { run_id: run.id } } }),
    onSettled: invalidator("run", run.id),
  });
  return (
    <>
      {traceUrl ? (
        <a className="button" href={traceUrl} target="_blank" rel="noreferrer">
          <ExternalLink /> {messages.trace}
        </a>
      ) : (
        <small className="row muted">
          {messages.trace} <code>{run.trace_id}</code>
        </small>
      )}
      <AddToTable run={run} />
      {may("editor") && !run.ended_at && (
        <GuardedButton icon={Square} busy={cancel.isPending} onClick={() => cancel.mutate()}>
          {messages.cancel}
        </GuardedButton>
      )}
      {may("editor") && run.status === "failed" && <RetryButton run={run} failed={failed} />}
    </>
  );
}
