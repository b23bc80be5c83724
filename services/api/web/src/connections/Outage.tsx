import { Link } from "react-router";
import { useFormats } from "../ui/messages";
import { Badge } from "../ui/states";
import type { Connection } from "./formValues";
import { useMessages } from "./outageMessages";

const TONES = { down: "bad", rate_limited: "warn", recovering: "good", degraded: "warn" } as const;

type Props = { connection: Connection; withError?: boolean };

/** The state of a connection whose service is down, limits its rate, or is recovering. */
export function Outage({ connection: { outage }, withError }: Props) {
  const messages = useMessages();
  const formats = useFormats();
  if (!outage) return null;
  const { state, since, message, waiting_runs: runs } = outage;
  const isOver = state === "recovering";
  return (
    <div className="stack">
      <div className="row wrap">
        <span role="status">
          <Badge tone={TONES[state]}>{messages.states[state]}</Badge>
        </span>
        <small className="muted">
          {(isOver ? messages.began : messages.since)(formats.time(since))}
        </small>
        {runs > 0 && (
          <Link to="/runs?status=waiting">{messages.waiting(runs, formats.number(runs))}</Link>
        )}
      </div>
      {withError && !isOver && (
        <p className="callout warn">
          {messages.lastError} {message}
        </p>
      )}
      <small className="muted">{messages.meanwhile[state]}</small>
    </div>
  );
}
