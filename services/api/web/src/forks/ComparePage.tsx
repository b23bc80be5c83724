import "../runs/runs.css";
import "./forks.css";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Link, useParams } from "react-router";
import { api, read, type Schemas } from "../api/client";
import { ErrorNote, StatusBadge, secondsBetween, tokensOf } from "../runs/common";
import { useMessages as useRunMessages } from "../runs/messages";
import { Button } from "../ui/controls";
import { useCommonMessages, useFormats } from "../ui/messages";
import { Page } from "../ui/Page";
import { QueryResult } from "../ui/states";
import { useMessages } from "./messages";
import { differs, StepComparison } from "./StepComparison";

const PAGE_SIZE = 200;
const OPEN_AT_FIRST = 10;

export function Component() {
  const messages = useMessages();
  const { id = "", other = "" } = useParams();
  const params = { path: { run_id: id, other_id: other } };
  const query = useQuery({
    queryKey: ["comparison", id, other],
    queryFn: () => read(api.GET("/api/v1/runs/{run_id}/compare/{other_id}", { params })),
    refetchInterval: ({ state: { data } }) =>
      Boolean(data) && !(data?.left.ended_at && data.right.ended_at) && 4000,
  });
  return (
    <Page title={messages.comparison}>
      <QueryResult query={query}>{(data) => <RunComparison {...data} />}</QueryResult>
    </Page>
  );
}

function RunComparison({ left, right, steps }: Schemas["Comparison"]) {
  const messages = useMessages();
  const common = useCommonMessages();
  const [onlyChanges, setOnlyChanges] = useState(false);
  const [shown, setShown] = useState(PAGE_SIZE);
  const changed = steps.filter(differs);
  const listed = onlyChanges ? changed : steps;
  const opened = changed.slice(0, OPEN_AT_FIRST);
  return (
    <>
      <div className="sides">
        <RunCard run={left} />
        <RunCard run={right} />
      </div>
      {changed.length ? (
        <label className="row">
          <input
            type="checkbox"
            checked={onlyChanges}
            onChange={() => setOnlyChanges(!onlyChanges)}
          />
          {messages.onlyChanges} ({changed.length})
        </label>
      ) : (
        <p className="callout">{messages[noChangeMessage(left, right)]}</p>
      )}
      <div className="card step compared">
        {listed.slice(0, shown).map((pair) => (
          <StepComparison key={pair.id} pair={pair} openAtFirst={opened.includes(pair)} />
        ))}
      </div>
      {listed.length > shown && (
        <Button onClick={() => setShown(shown + PAGE_SIZE)}>{common.more}</Button>
      )}
    </>
  );
}

/** Picks the message for two runs of which no step differs. */
function noChangeMessage(...runs: Schemas["RunSummary"][]) {
  if (runs.some((run) => !run.ended_at)) return "noChangeYet";
  const endings = new Set(runs.map((run) => `${run.status} ${run.error?.code}`));
  return endings.size > 1 ? "otherEnding" : "noChange";
}

function RunCard({ run }: { run: Schemas["RunSummary"] }) {
  const messages = useMessages();
  const runMessages = useRunMessages();
  const formats = useFormats();
  const figures = [
    formats.time(run.created_at),
    formats.duration(secondsBetween(run.created_at, run.ended_at)),
    `${formats.number(tokensOf(run.usage))} ${runMessages.tokens.toLowerCase()}`,
    run.usage.cost != null && formats.cost(run.usage.cost),
  ];
  return (
    <div className="card field">
      <div className="row wrap">
        <Link to={`/runs/${run.id}`}>
          {run.workflow} {run.version ? `v${run.version}` : runMessages.draft}
        </Link>
        <StatusBadge status={run.status} />
        {run.forked_from && (
          <span className="muted">{messages.forkedAt(run.forked_from.node)}</span>
        )}
      </div>
      <small>{figures.filter(Boolean).join(" · ")}</small>
      {run.error && <ErrorNote error={run.error} />}
    </div>
  );
}
