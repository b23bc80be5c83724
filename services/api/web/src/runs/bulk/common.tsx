import "./bulk.css";
import { Link } from "react-router";
import type { Schemas } from "../../api/client";
import { useFormats } from "../../ui/messages";
import { Badge, type Tone } from "../../ui/states";
import { useMessages as useRunMessages } from "../messages";
import type { Name, RunFilter } from "../search/filter";
import { useMessages as useSearchMessages } from "../search/messages";
import { useMessages } from "./messages";

export type Job = Schemas["BulkJob"];

const TONES: Partial<Record<Job["status"], Tone>> = { running: "accent", finished: "good" };

export function JobBadge({ status }: { status: Job["status"] }) {
  return <Badge tone={TONES[status]}>{useMessages().statuses[status]}</Badge>;
}

export function useJobTitle() {
  const messages = useMessages();
  return (job: Job) => (job.latest ? messages.retryLatest : messages.actions[job.action]);
}

/** A filter's conditions in words. */
export function Conditions({ filter }: { filter: RunFilter | Job["filter"] }) {
  const messages = useMessages();
  const runs = useRunMessages();
  const search = useSearchMessages();
  const formats = useFormats();
  const names = {
    ...search.names,
    q: messages.words,
    workflow: runs.workflow,
    status: runs.status,
  };
  function shown(name: Name, value: unknown): string {
    const text = String(value);
    if (name === "status") return (runs.statuses as Record<string, string>)[text] ?? text;
    if (name === "replaced") return value ? search.replacedOnly : search.replacedHidden;
    return /^\d{4}-\d\d-\d\dT.*Z$/.test(text) && name !== "q" ? formats.time(text) : text;
  }
  const conditions = Object.entries(filter).flatMap(([name, given]) =>
    [given ?? []]
      .flat()
      .map((value) => search.condition(names[name as Name], shown(name as Name, value))),
  );
  return (
    <span className="row wrap bulk-filter">
      {conditions.length
        ? conditions.map((each) => <Badge key={each}>{each}</Badge>)
        : messages.everyRun}
    </span>
  );
}

export function Reasons({ reasons }: { reasons: Schemas["SkipReason"][] }) {
  const messages = useMessages();
  const formats = useFormats();
  return (
    <ul className="stack bulk-reasons">
      {reasons.map(({ code, message, count, example }) => (
        <li key={code + message} className="row">
          <Badge tone="warn">{formats.number(count)}</Badge>
          <span className="grow">
            {message}. <Link to={`/runs/${example}`}>{messages.example}</Link>
          </span>
        </li>
      ))}
    </ul>
  );
}
