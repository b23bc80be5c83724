import "./alerts.css";
import { useQuery } from "@tanstack/react-query";
import { BellRing, Plus } from "lucide-react";
import { useState } from "react";
import { Link, useSearchParams } from "react-router";
import { api, read } from "../api/client";
import { LIVE_QUERY, usePagedList } from "../api/queries";
import { useSession } from "../auth/session";
import { Button } from "../ui/controls";
import { Page } from "../ui/Page";
import { EmptyState, LoadMore, QueryResult } from "../ui/states";
import { IncidentCard } from "./IncidentCard";
import { useMessages } from "./messages";
import type { RuleView } from "./queries";
import { RuleDialog } from "./RuleDialog";
import { Rules } from "./Rules";

export function Component() {
  const messages = useMessages();
  const edits = useSession().may("editor");
  const linked = useSearchParams()[0].get("incident");
  const [editing, setEditing] = useState<{ stored?: RuleView }>();
  const rules = useQuery({
    ...LIVE_QUERY,
    queryKey: ["alerts", "rules"],
    queryFn: () => read(api.GET("/api/v1/alerts")),
  });
  if (linked) {
    return (
      <Page title={messages.title}>
        <LinkedIncident id={linked} />
        <Link to="/alerts">{messages.all}</Link>
      </Page>
    );
  }
  const add = edits && (
    <Button look="primary" icon={Plus} onClick={() => setEditing({})}>
      {messages.newRule}
    </Button>
  );
  return (
    <Page title={messages.title} hint={messages.hint} actions={add}>
      {editing && <RuleDialog stored={editing.stored} onClose={() => setEditing(undefined)} />}
      <Incidents status="open" title={messages.open} none={messages.noneOpen} />
      <h2>{messages.rules}</h2>
      <QueryResult query={rules}>
        {({ items }) =>
          items.length ? (
            <Rules rules={items} onEdit={(stored) => setEditing({ stored })} />
          ) : (
            <EmptyState icon={BellRing} title={messages.noRules} hint={messages.noRulesHint} />
          )
        }
      </QueryResult>
      <Incidents status="over" title={messages.past} none={messages.nonePast} />
    </Page>
  );
}

function Incidents(props: { status: "open" | "over"; title: string; none: string }) {
  const { status, title, none } = props;
  const incidents = usePagedList(["alerts", "incidents", status], (cursor) =>
    api.GET("/api/v1/incidents", { params: { query: { status, cursor, limit: 20 } } }),
  );
  return (
    <section className="stack" aria-label={title}>
      <h2>{title}</h2>
      <QueryResult query={incidents}>
        {(items) =>
          items.length ? (
            items.map((each) => <IncidentCard key={each.id} incident={each} />)
          ) : (
            <p className="muted">{none}</p>
          )
        }
      </QueryResult>
      <LoadMore query={incidents} />
    </section>
  );
}

function LinkedIncident({ id }: { id: string }) {
  const params = { path: { incident_id: id } };
  const incident = useQuery({
    ...LIVE_QUERY,
    queryKey: ["alerts", "incident", id],
    queryFn: () => read(api.GET("/api/v1/incidents/{incident_id}", { params })),
  });
  return <QueryResult query={incident}>{(found) => <IncidentCard incident={found} />}</QueryResult>;
}
