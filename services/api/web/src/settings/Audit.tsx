import { ScrollText } from "lucide-react";
import { api, type Schemas } from "../api/client";
import { usePagedList } from "../api/queries";
import { useFormats } from "../ui/messages";
import { EmptyState, LoadMore, QueryResult } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { useAuditActions } from "./auditActions";
import { useMessages } from "./messages";

export function Audit() {
  const messages = useMessages();
  const actions = useAuditActions();
  const formats = useFormats();
  const entries = usePagedList(["audit"], (cursor) =>
    api.GET("/api/v1/audit", { params: { query: { cursor } } }),
  );
  const columns: Column<Schemas["AuditEntry"]>[] = [
    {
      title: messages.when,
      cell: (entry) => <span style={{ whiteSpace: "nowrap" }}>{formats.time(entry.at)}</span>,
    },
    { title: messages.who, cell: ({ actor }) => actor.email ?? actor.name },
    {
      title: messages.action,
      cell: ({ action, unconfirmed }) => (
        <div className="field">
          {actions[action]}
          <code className="muted">{action}</code>
          {unconfirmed && <small className="callout warn">{messages.unconfirmed}</small>}
        </div>
      ),
    },
    { title: messages.subject, cell: (entry) => entry.subject },
    {
      title: messages.details,
      cell: ({ details }) => (
        <small className="muted" style={{ overflowWrap: "anywhere" }}>
          {Object.entries(details)
            .filter(([, value]) => value != null)
            .map(([name, value]) => `${name}: ${JSON.stringify(value)}`)
            .join(", ")}
        </small>
      ),
    },
  ];
  return (
    <>
      <QueryResult query={entries}>
        {(rows) =>
          rows.length ? (
            <Table label={messages.tabs.audit} rows={rows} id={(row) => row.id} columns={columns} />
          ) : (
            <EmptyState icon={ScrollText} title={messages.noEntries} />
          )
        }
      </QueryResult>
      <LoadMore query={entries} />
    </>
  );
}
