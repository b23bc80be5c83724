import { useQuery } from "@tanstack/react-query";
import { Link } from "react-router";
import { LIVE_QUERY } from "../api/queries";
import { Consent } from "./Consent";
import { useMessages } from "./messages";
import { Outage } from "./Outage";
import { fetchConnection } from "./useConsent";

/** Says why a run waits for a connection, and offers to connect it. */
export function AwaitedConnection({ name, reason }: { name: string; reason?: string | null }) {
  const messages = useMessages();
  const { data: connection } = useQuery({
    ...LIVE_QUERY,
    queryKey: ["connections", name, "view"],
    queryFn: () => fetchConnection(name),
  });
  return (
    <section className="card stack" aria-label={messages.awaited(name)}>
      <h2>{messages.awaited(name)}</h2>
      {reason && <p className="callout warn">{reason}</p>}
      {connection && <Outage connection={connection} />}
      {connection && <Consent connection={connection} />}
      <small className="muted">
        {messages.goesOn}{" "}
        <Link to={`/connections#${encodeURIComponent(name)}`}>{messages.openConnections}</Link>
      </small>
    </section>
  );
}
