import "../runs/runs.css";
import "./forks.css";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Link, useParams } from "react-router";
import { api, read, type Schemas } from "../api/client";
import { ErrorNote, StatusBadge, secondsBetween, tokensOf } from "../runs/parts";
import { useWords as useRunWords } from "../runs/words";
import { Button } from "../ui/controls";
import { Page } from "../ui/Page";
import { Loaded } from "../ui/states";
import { useCommonWords, useFormats } from "../ui/words";
import { differs, Pair } from "./Pair";
import { useWords } from "./words";

const AT_ONCE = 200;
const OPEN_AT_FIRST = 10;

export function Component() {
  const words = useWords();
  const { id = "", other = "" } = useParams();
  const params = { path: { run_id: id, other_id: other } };
  const query = useQuery({
    queryKey: ["comparison", id, other],
    queryFn: () => read(api.GET("/api/v1/runs/{run_id}/compare/{other_id}", { params })),
    refetchInterval: ({ state: { data } }) =>
      Boolean(data) && !(data?.left.ended_at && data.right.ended_at) && 4000,
  });
  return (
    <Page title={words.comparison}>
      <Loaded query={query}>{(data) => <Compared {...data} />}</Loaded>
    </Page>
  );
}

function Compared({ left, right, steps }: Schemas["Comparison"]) {
  const words = useWords();
  const common = useCommonWords();
  const [onlyChanges, setOnlyChanges] = useState(false);
  const [shown, setShown] = useState(AT_ONCE);
  const changed = steps.filter(differs);
  const listed = onlyChanges ? changed : steps;
  const opened = changed.slice(0, OPEN_AT_FIRST);
  return (
    <>
      <div className="sides">
        <Side run={left} />
        <Side run={right} />
      </div>
      {changed.length ? (
        <label className="row">
          <input
            type="checkbox"
            checked={onlyChanges}
            onChange={() => setOnlyChanges(!onlyChanges)}
          />
          {words.onlyChanges} ({changed.length})
        </label>
      ) : (
        <p className="callout">{words[verdictOn(left, right)]}</p>
      )}
      <div className="card step compared">
        {listed.slice(0, shown).map((pair) => (
          <Pair key={pair.id} pair={pair} openAtFirst={opened.includes(pair)} />
        ))}
      </div>
      {listed.length > shown && (
        <Button onClick={() => setShown(shown + AT_ONCE)}>{common.more}</Button>
      )}
    </>
  );
}

/** For two runs of which no step differs. */
function verdictOn(...runs: Schemas["RunSummary"][]) {
  if (runs.some((run) => !run.ended_at)) return "noChangeYet";
  const endings = new Set(runs.map((run) => `${run.status} ${run.error?.code}`));
  return endings.size > 1 ? "otherEnding" : "noChange";
}

function Side({ run }: { run: Schemas["RunSummary"] }) {
  const words = useWords();
  const runWords = useRunWords();
  const formats = useFormats();
  const figures = [
    formats.time(run.created_at),
    formats.duration(secondsBetween(run.created_at, run.ended_at)),
    `${formats.number(tokensOf(run.usage))} ${runWords.tokens.toLowerCase()}`,
    run.usage.cost != null && formats.cost(run.usage.cost),
  ];
  return (
    <div className="card field">
      <div className="row wrap">
        <Link to={`/runs/${run.id}`}>
          {run.workflow} {run.version ? `v${run.version}` : runWords.draft}
        </Link>
        <StatusBadge status={run.status} />
        {run.forked_from && <span className="muted">{words.forkedAt(run.forked_from.node)}</span>}
      </div>
      <small>{figures.filter(Boolean).join(" · ")}</small>
      {run.error && <ErrorNote error={run.error} />}
    </div>
  );
}
