import "../runs/runs.css";
import "../forks/forks.css";
import "./evaluations.css";
import { useQuery } from "@tanstack/react-query";
import { ArrowLeftRight } from "lucide-react";
import { Link, useParams } from "react-router";
import { api, Problem, read, type Schemas } from "../api/client";
import { useList } from "../api/queries";
import { useMetricName } from "../runs/useMetricName";
import { Page } from "../ui/Page";
import { Badge, Loaded, More } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { Tiles } from "../ui/Tiles";
import { Value } from "../ui/Value";
import { useFormats } from "../ui/words";
import { Range } from "./charts";
import {
  type Evaluation,
  Progress,
  RanOn,
  unlessDeleted,
  useFigures,
  useMean,
  useNameOf,
} from "./parts";
import { BriefScores, Outcome, RowFold } from "./Rows";
import { useWords } from "./words";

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
  const words = useWords();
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
      <ArrowLeftRight /> {words.swap}
    </Link>
  );
  return (
    <Page title={words.comparison} actions={swap}>
      <Loaded query={unlessDeleted(query)}>
        {(data) => (
          <>
            <div className="sides">
              <Side title={words.before} evaluation={data.before} />
              <Side title={words.after} evaluation={data.after} />
            </div>
            <Settings changes={data.settings} />
            {data.metrics.length > 0 && <Metrics changes={data.metrics} />}
            <LoneMetrics {...data} />
            <Totals {...data} />
            <ChangedRows key={`${id} ${baseline}`} {...data} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Side({ title, evaluation }: { title: string; evaluation: Evaluation }) {
  const nameOf = useNameOf();
  return (
    <div className="card field">
      <h2 className="row wrap" style={{ overflowWrap: "anywhere" }}>
        {title} <Link to={`/evaluations/${evaluation.id}`}>{nameOf(evaluation)}</Link>
      </h2>
      <Progress of={evaluation} />
      <RanOn of={evaluation} />
    </div>
  );
}

function Settings({ changes }: { changes: Comparison["settings"] }) {
  const words = useWords();
  if (!changes.length) return <p className="callout">{words.sameSettings}</p>;
  return (
    <section className="card stack">
      <h2>{words.settings}</h2>
      {changes.map(({ node, setting, before, after }) => {
        const name = setting ? `${node}.${setting}` : node;
        return (
          <div key={name} className="field">
            <code>{name}</code>
            <div className="sides">
              <div>
                <Value value={before ?? "–"} label={`${name}: ${words.before}`} />
              </div>
              <div>
                <Value value={after ?? "–"} label={`${name}: ${words.after}`} />
              </div>
            </div>
          </div>
        );
      })}
    </section>
  );
}

function Metrics({ changes }: { changes: Change[] }) {
  const words = useWords();
  const formats = useFormats();
  const figure = useMean();
  const metricName = useMetricName();
  const columns: Column<Change>[] = [
    {
      title: words.metric,
      cell: ({ name, lower_is_better, failed, left_out }) => (
        <div className="field">
          {metricName(name)}
          {lower_is_better && <small className="muted">{words.lowerIsBetter}</small>}
          {failed > 0 && <small className="muted">{words.countAsWorst(failed)}</small>}
          {left_out > 0 && <small className="muted">{words.leftOut(left_out)}</small>}
        </div>
      ),
    },
    { title: words.pairs, number: true, cell: (each) => formats.number(each.pairs) },
    { title: words.before, number: true, cell: (each) => figure(each.before) },
    { title: words.after, number: true, cell: (each) => figure(each.after) },
    { title: words.change, cell: (each) => <Shift {...each} /> },
    {
      title: words.verdict,
      cell: ({ verdict, pairs }) =>
        pairs ? (
          <Badge tone={TONES[verdict]}>{words.verdicts[verdict]}</Badge>
        ) : (
          <Badge tone="warn">{words.trends.incomparable}</Badge>
        ),
    },
  ];
  return (
    <div className="field">
      <Table label={words.scores} rows={changes} id={(each) => each.name} columns={columns} />
      <small>{words.verdictHint}</small>
    </div>
  );
}

function LoneMetrics({ metrics_only_before, metrics_only_after }: Comparison) {
  const words = useWords();
  const metricName = useMetricName();
  const [before, after] = [metrics_only_before, metrics_only_after].map((metrics) =>
    metrics.map((each) => metricName(each.name)).join(", "),
  );
  return <Caveats of={[before && words.scoredBefore(before), after && words.scoredAfter(after)]} />;
}

function Caveats({ of: sentences }: { of: (string | false | undefined)[] }) {
  const text = sentences.filter(Boolean).join(" ");
  return text && <p className="callout warn">{text}</p>;
}

function Unpaired({ only_before, only_after, edited, columns }: Comparison) {
  const words = useWords();
  const [lost, gained] = [only_before - edited, only_after - edited];
  const changes = columns.map(({ before, after }) => {
    if (before && after) return words.renamed(before, after);
    return before ? words.removed(before) : words.added(after ?? "");
  });
  return (
    <Caveats
      of={[
        ...changes,
        edited > 0 && words.edited(edited),
        lost + gained > 0 && words.unpaired(lost, gained),
      ]}
    />
  );
}

function Shift({ change, verdict }: Change) {
  const words = useWords();
  const { figure } = useFormats();
  if (!change) return "–";
  const reach = Math.max(-change.low, change.high);
  return (
    <div className="field shift">
      <span>
        <b>{`${change.mean > 0 ? "+" : ""}${figure(change.mean)}`}</b>{" "}
        <small className="muted">{words.range(figure(change.low), figure(change.high))}</small>
      </span>
      <Range of={change} from={-reach} to={reach} tone={TONES[verdict] ?? "muted"} zero />
    </div>
  );
}

function Totals({ before, after }: Comparison) {
  const words = useWords();
  const figuresOf = useFigures();
  const later = new Map(figuresOf(after));
  return (
    <section className="stack totals" aria-label={words.totals}>
      <h2>{words.totals}</h2>
      <Tiles
        figures={figuresOf(before).map(([name, value]) => [name, `${value} → ${later.get(name)}`])}
      />
    </section>
  );
}

function ChangedRows(comparison: Comparison) {
  const { before, after, incomparable } = comparison;
  const trends: Record<string, number> = { ...comparison.trends, incomparable };
  const words = useWords();
  const formats = useFormats();
  const path = { evaluation: after.id, baseline: before.id };
  const rows = useList(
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
        <h2>{words.rows}</h2>
        {TRENDS.filter((trend) => trends[trend]).map((trend) => (
          <Badge key={trend} tone={TONES[trend]}>
            {`${words.trends[trend]} ${formats.number(trends[trend] ?? 0)}`}
          </Badge>
        ))}
      </div>
      <Unpaired {...comparison} />
      <Loaded query={rows}>
        {(items) =>
          items.length > 0 && (
            <section className="card step compared" aria-label={words.rows}>
              {items.map(({ trend, before, after }, at) => (
                <RowFold
                  key={after.index}
                  row={after}
                  openAtFirst={at < OPEN_AT_FIRST && trend === "worse"}
                  brief={
                    <>
                      <BriefScores row={after} before={before} />
                      <Badge tone={TONES[trend]}>{words.trends[trend]}</Badge>
                    </>
                  }
                >
                  <div className="sides">
                    <Outcome row={before} title={words.before} />
                    <Outcome row={after} title={words.after} />
                  </div>
                </RowFold>
              ))}
            </section>
          )
        }
      </Loaded>
      <More query={rows} />
    </>
  );
}
