import { Activity, SearchX } from "lucide-react";
import { Link } from "react-router";
import type { Schemas } from "../api/client";
import { useFormats } from "../ui/messages";
import { Page } from "../ui/Page";
import { Badge, EmptyState, ErrorMessage, LoadMore, QueryResult } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { BulkActions } from "./bulk/BulkActions";
import { StatusBadge, secondsBetween, tokensOf } from "./common";
import { useMessages } from "./messages";
import { FailureGroups } from "./search/FailureGroups";
import { useRunFilter } from "./search/filter";
import { useMessages as useSearchMessages } from "./search/messages";
import { useFailureGroups, useFoundRuns } from "./search/queries";
import { SearchForm } from "./search/SearchForm";
import { Tags } from "./search/Tags";
import { usePlace } from "./search/usePlace";

type Run = Schemas["RunSummary"];

export function Component() {
  const messages = useMessages();
  const { filter } = useRunFilter();
  const runs = useFoundRuns(filter);
  const failures = useFailureGroups(filter);
  const columns = useColumns();
  const mayLoad = runs.hasNextPage && !runs.isFetchingNextPage && !runs.isError;
  usePlace({
    rows: failures.isPending ? undefined : runs.data?.length,
    loadMore: mayLoad ? runs.fetchNextPage : undefined,
    isLoadingMore: runs.isFetchingNextPage,
  });
  return (
    <Page title={messages.runs} actions={<BulkActions filter={filter} />}>
      <SearchForm />
      {runs.notes.map(({ code, message }) => (
        <p key={code} className={code === "unindexed" ? "callout warn" : "callout"} role="status">
          {message}.
        </p>
      ))}
      {failures.error && !runs.error && <ErrorMessage error={failures.error} />}
      {failures.data && <FailureGroups groups={failures.data} />}
      <QueryResult query={runs}>
        {(rows) =>
          rows.length ? (
            <Table label={messages.runs} rows={rows} id={(run) => run.id} columns={columns} />
          ) : (
            <NoRuns />
          )
        }
      </QueryResult>
      {runs.data && <LoadMore query={runs} />}
    </Page>
  );
}

function NoRuns() {
  const messages = useMessages();
  const { noMatch, noMatchHint } = useSearchMessages();
  const { workflow: _workflow, status: _status, ...searched } = useRunFilter().filter;
  return Object.keys(searched).length ? (
    <EmptyState icon={SearchX} title={noMatch} hint={noMatchHint} />
  ) : (
    <EmptyState icon={Activity} title={messages.none} hint={messages.noneHint} />
  );
}

function useColumns(): Column<Run>[] {
  const messages = useMessages();
  const words = useSearchMessages();
  const formats = useFormats();
  const { params } = useRunFilter();
  return [
    {
      title: messages.started,
      cell: (run) => (
        <Link className="run-started" to={`/runs/${run.id}`}>
          {formats.time(run.created_at)}
        </Link>
      ),
    },
    {
      title: messages.workflow,
      cell: (run) => (
        <>
          {run.workflow}{" "}
          <span className="muted">{run.version ? `v${run.version}` : messages.draft}</span>{" "}
          {run.forked_from && <Badge>{messages.fork}</Badge>}
          {run.replaces && <Badge>{words.replacement}</Badge>}
          {run.evaluation && <Badge>{messages.evaluation}</Badge>}
        </>
      ),
    },
    {
      title: words.input,
      cell: (run) =>
        (run.sender || run.input_start || run.tags) && (
          <div className="run-input">
            <p title={run.input_start ?? undefined}>
              {run.sender && (
                <b>
                  <bdi>{run.sender}</bdi>{" "}
                </b>
              )}
              {run.input_start && <bdi>{run.input_start}</bdi>}
            </p>
            <span className="row wrap">
              <Tags tags={run.tags} within={params} />
            </span>
          </div>
        ),
    },
    {
      title: messages.status,
      cell: (run) => (
        <span className="row wrap">
          <StatusBadge status={run.status} />
          {run.error && (
            <span className="muted" title={run.error.message}>
              <code>{run.error.code}</code> {run.error.node && words.atNode(run.error.node)}
            </span>
          )}
          {run.replaced_by && <Link to={`/runs/${run.replaced_by}`}>{words.replaced}</Link>}
          {run.awaited_connections?.map((name) => (
            <Link key={name} to={`/connections#${encodeURIComponent(name)}`}>
              {messages.forConnection(name)}
            </Link>
          ))}
        </span>
      ),
    },
    {
      title: messages.duration,
      number: true,
      cell: (run) => run.ended_at && formats.duration(secondsBetween(run.created_at, run.ended_at)),
    },
    { title: messages.tokens, number: true, cell: (run) => formats.number(tokensOf(run.usage)) },
    { title: messages.cost, number: true, cell: (run) => formats.cost(run.usage.cost) },
  ];
}
