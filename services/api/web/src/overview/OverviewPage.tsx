import { useQuery } from "@tanstack/react-query";
import { ChartColumn } from "lucide-react";
import { useSearchParams } from "react-router";
import { api, read, type Schemas } from "../api/client";
import { WorkflowFilter } from "../runs/parts";
import { Bars } from "../ui/Bars";
import { Filter } from "../ui/Filter";
import { Page } from "../ui/Page";
import { usePreferences } from "../ui/preferences";
import { Empty, Loaded } from "../ui/states";
import { Tiles } from "../ui/Tiles";
import { defineWords, useFormats } from "../ui/words";

const useWords = defineWords(
  {
    title: "Overview",
    period: "Period",
    periods: {
      day: "Last 24 hours",
      hour: "Last hour",
      week: "Last 7 days",
      month: "Last 30 days",
    },
    runs: "Runs",
    failures: "Failures",
    latency: "Duration",
    median: "Median",
    slow: "95th percentile",
    spend: "Spend",
    tokens: "Tokens",
    unpriced: (runs: string) => `Runs whose price is unknown, and left out of the spend: ${runs}.`,
    none: "No run in this period",
  },
  {
    title: "Vue d’ensemble",
    period: "Période",
    periods: {
      day: "Dernières 24 heures",
      hour: "Dernière heure",
      week: "7 derniers jours",
      month: "30 derniers jours",
    },
    runs: "Exécutions",
    failures: "Échecs",
    latency: "Durée",
    median: "Médiane",
    slow: "95e centile",
    spend: "Dépense",
    tokens: "Jetons",
    unpriced: (runs) => `Exécutions au prix inconnu, absentes de la dépense : ${runs}.`,
    none: "Aucune exécution sur cette période",
  },
);

const PERIODS = ["day", "hour", "week", "month"] as const;

export function Component() {
  const words = useWords();
  const [params] = useSearchParams();
  const query = {
    workflow: params.get("workflow") ?? undefined,
    period: PERIODS.find((each) => each === params.get("period")),
  };
  const statistics = useQuery({
    queryKey: ["statistics", query],
    queryFn: () => read(api.GET("/api/v1/statistics", { params: { query } })),
    refetchInterval: 60_000,
  });
  const periods = PERIODS.map((each): [string, string] => [each, words.periods[each]]);
  const filters = (
    <>
      <WorkflowFilter />
      <Filter name="period" label={words.period} options={periods} />
    </>
  );
  return (
    <Page title={words.title} actions={filters}>
      <Loaded query={statistics}>{({ items }) => <Charts spans={items} />}</Loaded>
    </Page>
  );
}

type Span = Schemas["Span"];

function Charts({ spans }: { spans: Span[] }) {
  const words = useWords();
  const formats = useFormats();
  const language = usePreferences((each) => each.language);
  const total = (figure: Exclude<keyof Span, "start">) =>
    spans.reduce((sum, span) => sum + (span[figure] ?? 0), 0);
  if (!total("runs")) return <Empty icon={ChartColumn} title={words.none} />;

  const times = new Intl.DateTimeFormat(language, {
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
  });
  const chart = (
    title: string,
    format: (value: number) => string,
    ...series: [name: string, figure: Exclude<keyof Span, "start">, colour: string][]
  ) => (
    <Bars
      title={title}
      format={format}
      series={series.map(([name, , colour]) => ({ name, colour: `var(--${colour})` }))}
      bars={spans.map((span) => ({
        label: times.format(new Date(span.start)),
        values: series.map(([, figure]) => span[figure] ?? 0),
      }))}
    />
  );
  return (
    <>
      <Tiles
        figures={[
          [words.runs, formats.number(total("runs"))],
          [words.failures, formats.number(total("failed"))],
          [words.tokens, formats.number(total("tokens"))],
          [words.spend, formats.cost(total("cost") || (total("unpriced") ? null : 0))],
        ]}
      />
      <div className="pairs">
        {chart(words.runs, formats.number, [words.runs, "runs", "accent"])}
        {chart(words.failures, formats.number, [words.failures, "failed", "bad"])}
        {chart(
          words.latency,
          formats.duration,
          [words.slow, "p95_seconds", "line-strong"],
          [words.median, "median_seconds", "accent"],
        )}
        {chart(words.spend, formats.cost, [words.spend, "cost", "good"])}
      </div>
      {total("unpriced") > 0 && (
        <p className="muted">{words.unpriced(formats.number(total("unpriced")))}</p>
      )}
    </>
  );
}
