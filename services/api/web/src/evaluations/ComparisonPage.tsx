import "../runs/runs.css";
import "../forks/forks.css";
import "./evaluations.css";
import { useQuery } from "@tanstack/react-query";
import { ArrowLeftRight } from "lucide-react";
import { Link, useParams } from "react-router";
import { api, read, type Schemas } from "../api/client";
import { useList } from "../api/queries";
import { Page } from "../ui/Page";
import { Badge, Loaded, More } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { Value } from "../ui/Value";
import { useFormats } from "../ui/words";
import { Range } from "./charts";
import { type Evaluation, RanOn, useFigures, useNameOf } from "./parts";
import { BriefScores, Outcome, RowFold } from "./Rows";
import { useWords } from "./words";

type Comparison = Schemas["EvaluationComparison"];
type Change = Schemas["MetricChange"];

const TRENDS = ["worse", "mixed", "better", "same"] as const;
const TONES = {
  worse: "bad",
  mixed: "warn",
  better: "good",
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
  });
  const swap = (
    <Link className="button" to={`/evaluations/${baseline}/compare/${id}`}>
      <ArrowLeftRight /> {words.swap}
    </Link>
  );
  return (
    <Page title={words.comparison} actions={swap}>
      <Loaded query={query}>
        {(data) => (
          <>
            <div className="sides">
              <Side title={words.before} evaluation={data.before} />
              <Side title={words.after} evaluation={data.after} />
            </div>
            <Settings changes={data.settings} />
            {data.metrics.length > 0 && <Metrics changes={data.metrics} />}
            <Totals {...data} />
            <ChangedRows key={id} {...data} />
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
      <h2 className="row">
        {title} <Link to={`/evaluations/${evaluation.id}`}>{nameOf(evaluation)}</Link>
      </h2>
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
  const figure = (value: number | null) => (value === null ? "–" : formats.figure(value));
  const columns: Column<Change>[] = [
    {
      title: words.metric,
      cell: ({ name, lower_is_better }) => (
        <>
          {name} {lower_is_better && <small className="muted">{words.lowerIsBetter}</small>}
        </>
      ),
    },
    { title: words.pairs, number: true, cell: (each) => formats.number(each.pairs) },
    { title: words.before, number: true, cell: (each) => figure(each.before) },
    { title: words.after, number: true, cell: (each) => figure(each.after) },
    { title: words.change, cell: (each) => <Shift {...each} /> },
    {
      title: words.verdict,
      cell: ({ verdict }) => <Badge tone={TONES[verdict]}>{words.verdicts[verdict]}</Badge>,
    },
  ];
  return (
    <div className="field">
      <Table label={words.scores} rows={changes} id={(each) => each.name} columns={columns} />
      <small>{words.verdictHint}</small>
    </div>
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
  const columns: Column<[string, string]>[] = [
    { title: words.totals, cell: ([name]) => name },
    { title: words.before, number: true, cell: ([, value]) => value },
    { title: words.after, number: true, cell: ([name]) => later.get(name) },
  ];
  return (
    <Table label={words.totals} rows={figuresOf(before)} id={([name]) => name} columns={columns} />
  );
}

function ChangedRows({ before, after, trends, only_before, only_after }: Comparison) {
  const words = useWords();
  const formats = useFormats();
  const path = { evaluation: after.id, baseline: before.id };
  const rows = useList(["compared-rows", path], (cursor) =>
    api.GET("/api/v1/evaluations/{evaluation}/comparisons/{baseline}/rows", {
      params: { path, query: { cursor } },
    }),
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
      {only_before + only_after > 0 && (
        <p className="callout warn">{words.unpaired(only_before, only_after)}</p>
      )}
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
                    <Outcome row={before} />
                    <Outcome row={after} />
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
