import "../runs/runs.css";
import "../forks/forks.css";
import "./evaluations.css";
import { useQuery } from "@tanstack/react-query";
import { ArrowLeftRight } from "lucide-react";
import { Link, useParams } from "react-router";
import { api, Problem, read, type Schemas } from "../api/client";
import { usePagedList } from "../api/queries";
import { useMetricName } from "../runs/useMetricName";
import { useFormats } from "../ui/messages";
import { Page } from "../ui/Page";
import { StatTiles } from "../ui/StatTiles";
import { Badge, LoadMore, QueryResult } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { Value } from "../ui/Value";
import { ConfidenceInterval } from "./charts";
import { useMessages } from "./messages";
import { CollapsibleRow, RowOutcome, ScoreSummary } from "./Rows";
import {
  type Evaluation,
  EvaluationStatus,
  EvaluationSubject,
  unlessDeleted,
  useEvaluationName,
  useFigures,
  useFormatMean,
} from "./summary";

type Comparison = Schemas["EvaluationComparison"];
type Change = Schemas["MetricChange"];

const TRENDS = ["worse", "mixed", "better", "incomparable", "same"] as const;
const TONES = {
  worse: "bad",
  mixed: "warn",
  better: "good",
  incomparable: "warn",
  same: undefined,
  unclear: undefined,
} as const;
const OPEN_AT_FIRST = 3;

export function Component() {
  const messages = useMessages();
  const { id = "", baseline = "" } = useParams();
  const params = { path: { evaluation: id, baseline } };
  const query = useQuery({
    queryKey: ["evaluation", id, baseline],
    queryFn: () =>
      read(api.GET("/api/v1/evaluations/{evaluation}/comparisons/{baseline}", { params })),
    // Two that have ended never change, and one that is still running soon will.
    refetchInterval: ({ state: { error } }) =>
      error instanceof Problem && error.status === 409 && 2000,
  });
  const swap = (
    <Link className="button" to={`/evaluations/${baseline}/compare/${id}`}>
      <ArrowLeftRight /> {messages.swap}
    </Link>
  );
  return (
    <Page title={messages.comparison} actions={swap}>
      <QueryResult query={unlessDeleted(query)}>
        {(data) => (
          <>
            <div className="sides">
              <EvaluationCard title={messages.before} evaluation={data.before} />
              <EvaluationCard title={messages.after} evaluation={data.after} />
            </div>
            <SettingsDiff changes={data.settings} />
            {data.metrics.length > 0 && <Metrics changes={data.metrics} />}
            <UnpairedMetrics {...data} />
            <Totals {...data} />
            <ChangedRows key={`${id} ${baseline}`} {...data} />
          </>
        )}
      </QueryResult>
    </Page>
  );
}

function EvaluationCard({ title, evaluation }: { title: string; evaluation: Evaluation }) {
  const nameOf = useEvaluationName();
  return (
    <div className="card field">
      <h2 className="row wrap" style={{ overflowWrap: "anywhere" }}>
        {title} <Link to={`/evaluations/${evaluation.id}`}>{nameOf(evaluation)}</Link>
      </h2>
      <EvaluationStatus of={evaluation} />
      <EvaluationSubject of={evaluation} />
    </div>
  );
}

function SettingsDiff({ changes }: { changes: Comparison["settings"] }) {
  const messages = useMessages();
  if (!changes.length) return <p className="callout">{messages.sameSettings}</p>;
  return (
    <section className="card stack">
      <h2>{messages.settings}</h2>
      {changes.map(({ node, setting, before, after }) => {
        const name = setting ? `${node}.${setting}` : node;
        return (
          <div key={name} className="field">
            <code>{name}</code>
            <div className="sides">
              <div>
                <Value value={before ?? "–"} label={`${name}: ${messages.before}`} />
              </div>
              <div>
                <Value value={after ?? "–"} label={`${name}: ${messages.after}`} />
              </div>
            </div>
          </div>
        );
      })}
    </section>
  );
}

function Metrics({ changes }: { changes: Change[] }) {
  const messages = useMessages();
  const formats = useFormats();
  const figure = useFormatMean();
  const metricName = useMetricName();
  const columns: Column<Change>[] = [
    {
      title: messages.metric,
      cell: ({ name, lower_is_better, failed, left_out }) => (
        <div className="field">
          {metricName(name)}
          {lower_is_better && <small className="muted">{messages.lowerIsBetter}</small>}
          {failed > 0 && <small className="muted">{messages.countAsWorst(failed)}</small>}
          {left_out > 0 && <small className="muted">{messages.leftOut(left_out)}</small>}
        </div>
      ),
    },
    { title: messages.pairs, number: true, cell: (each) => formats.number(each.pairs) },
    { title: messages.before, number: true, cell: (each) => figure(each.before) },
    { title: messages.after, number: true, cell: (each) => figure(each.after) },
    { title: messages.change, cell: (each) => <MetricChange {...each} /> },
    {
      title: messages.verdict,
      cell: ({ verdict, pairs }) =>
        pairs ? (
          <Badge tone={TONES[verdict]}>{messages.verdicts[verdict]}</Badge>
        ) : (
          <Badge tone="warn">{messages.trends.incomparable}</Badge>
        ),
    },
  ];
  return (
    <div className="field">
      <Table label={messages.scores} rows={changes} id={(each) => each.name} columns={columns} />
      <small>{messages.verdictHint}</small>
    </div>
  );
}

function UnpairedMetrics({ metrics_only_before, metrics_only_after }: Comparison) {
  const messages = useMessages();
  const metricName = useMetricName();
  const [before, after] = [metrics_only_before, metrics_only_after].map((metrics) =>
    metrics.map((each) => metricName(each.name)).join(", "),
  );
  return (
    <Caveats of={[before && messages.scoredBefore(before), after && messages.scoredAfter(after)]} />
  );
}

function Caveats({ of: sentences }: { of: (string | false | undefined)[] }) {
  const text = sentences.filter(Boolean).join(" ");
  return text && <p className="callout warn">{text}</p>;
}

function UnpairedRows({ only_before, only_after, edited, columns }: Comparison) {
  const messages = useMessages();
  const [lost, gained] = [only_before - edited, only_after - edited];
  const changes = columns.map(({ before, after }) => {
    if (before && after) return messages.renamed(before, after);
    return before ? messages.removed(before) : messages.added(after ?? "");
  });
  return (
    <Caveats
      of={[
        ...changes,
        edited > 0 && messages.edited(edited),
        lost + gained > 0 && messages.unpaired(lost, gained),
      ]}
    />
  );
}

function MetricChange({ change, verdict }: Change) {
  const messages = useMessages();
  const { figure } = useFormats();
  if (!change) return "–";
  const reach = Math.max(-change.low, change.high);
  return (
    <div className="field shift">
      <span>
        <b>{`${change.mean > 0 ? "+" : ""}${figure(change.mean)}`}</b>{" "}
        <small className="muted">{messages.range(figure(change.low), figure(change.high))}</small>
      </span>
      <ConfidenceInterval
        of={change}
        from={-reach}
        to={reach}
        tone={TONES[verdict] ?? "muted"}
        zero
      />
    </div>
  );
}

function Totals({ before, after }: Comparison) {
  const messages = useMessages();
  const figuresOf = useFigures();
  const later = new Map(figuresOf(after));
  return (
    <section className="stack totals" aria-label={messages.totals}>
      <h2>{messages.totals}</h2>
      <StatTiles
        figures={figuresOf(before).map(([name, value]) => [name, `${value} → ${later.get(name)}`])}
      />
    </section>
  );
}

function ChangedRows(comparison: Comparison) {
  const { before, after, incomparable } = comparison;
  const trends: Record<string, number> = { ...comparison.trends, incomparable };
  const messages = useMessages();
  const formats = useFormats();
  const path = { evaluation: after.id, baseline: before.id };
  const rows = usePagedList(
    ["compared-rows", path],
    (cursor) =>
      api.GET("/api/v1/evaluations/{evaluation}/comparisons/{baseline}/rows", {
        params: { path, query: { cursor, incomparable: true } },
      }),
    false,
  );
  return (
    <>
      <div className="row wrap">
        <h2>{messages.rows}</h2>
        {TRENDS.filter((trend) => trends[trend]).map((trend) => (
          <Badge key={trend} tone={TONES[trend]}>
            {`${messages.trends[trend]} ${formats.number(trends[trend] ?? 0)}`}
          </Badge>
        ))}
      </div>
      <UnpairedRows {...comparison} />
      <QueryResult query={rows}>
        {(items) =>
          items.length > 0 && (
            <section className="card step compared" aria-label={messages.rows}>
              {items.map(({ trend, before, after }, at) => (
                <CollapsibleRow
                  key={after.index}
                  row={after}
                  openAtFirst={at < OPEN_AT_FIRST && trend === "worse"}
                  brief={
                    <>
                      <ScoreSummary row={after} before={before} />
                      <Badge tone={TONES[trend]}>{messages.trends[trend]}</Badge>
                    </>
                  }
                >
                  <div className="sides">
                    <RowOutcome row={before} title={messages.before} />
                    <RowOutcome row={after} title={messages.after} />
                  </div>
                </CollapsibleRow>
              ))}
            </section>
          )
        }
      </QueryResult>
      <LoadMore query={rows} />
    </>
  );
}
