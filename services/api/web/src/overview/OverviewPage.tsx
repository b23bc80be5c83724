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
    median: "Median duration",
    slow: "95% ended within",
    waits: "Durations include waits, such as for an approval.",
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
    median: "Durée médiane",
    slow: "95 % terminées en",
    waits: "Les durées comprennent les attentes, comme celle d’une approbation.",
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
      <Loaded query={statistics}>{(data) => <Charts {...data} />}</Loaded>
    </Page>
  );
}

type Span = Schemas["Span"];

function Charts({ items: spans, median_seconds, p95_seconds }: Schemas["Statistics"]) {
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
  const duration = (seconds?: number | null) => (seconds == null ? "–" : formats.duration(seconds));
  const chart = (
    title: string,
    format: (value: number) => string,
    figure: Exclude<keyof Span, "start">,
    colour: string,
  ) => (
    <Bars
      title={title}
      format={format}
      colour={`var(--${colour})`}
      bars={spans.map((span) => ({
        label: times.format(new Date(span.start)),
        value: span[figure] ?? 0,
      }))}
    />
  );
  return (
    <>
      <Tiles
        figures={[
          [words.runs, formats.number(total("runs"))],
          [words.failures, formats.number(total("failed"))],
          [words.median, duration(median_seconds)],
          [words.slow, duration(p95_seconds)],
          [words.tokens, formats.number(total("tokens"))],
          [words.spend, formats.cost(total("cost") || (total("unpriced") ? null : 0))],
        ]}
      />
      <div className="pairs">
        {chart(words.runs, formats.number, "runs", "accent")}
        {chart(words.failures, formats.number, "failed", "bad")}
        {/* Apart, since one run that waited for days would flatten every median. */}
        {chart(words.median, formats.duration, "median_seconds", "accent")}
        {chart(words.slow, formats.duration, "p95_seconds", "line-strong")}
        {chart(words.tokens, formats.number, "tokens", "accent")}
        {chart(words.spend, formats.cost, "cost", "good")}
      </div>
      <p className="muted">{words.waits}</p>
      {total("unpriced") > 0 && (
        <p className="muted">{words.unpriced(formats.number(total("unpriced")))}</p>
      )}
    </>
  );
}
