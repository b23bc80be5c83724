import { ScrollText } from "lucide-react";
import { api, type Schemas } from "../api/client";
import { useList } from "../api/queries";
import { Empty, Loaded, More } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { useFormats } from "../ui/words";
import { useAuditActions } from "./auditActions";
import { useWords } from "./words";

export function Audit() {
  const words = useWords();
  const actions = useAuditActions();
  const formats = useFormats();
  const entries = useList(["audit"], (cursor) =>
    api.GET("/api/v1/audit", { params: { query: { cursor } } }),
  );
  const columns: Column<Schemas["AuditEntry"]>[] = [
    {
      title: words.when,
      cell: (entry) => <span style={{ whiteSpace: "nowrap" }}>{formats.time(entry.at)}</span>,
    },
    { title: words.who, cell: ({ actor }) => actor.email ?? actor.name },
    {
      title: words.action,
      cell: ({ action }) => (
        <div className="field">
          {actions[action]}
          <code className="muted">{action}</code>
        </div>
      ),
    },
    { title: words.subject, cell: (entry) => entry.subject },
    {
      title: words.details,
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
      <Loaded query={entries}>
        {(rows) =>
          rows.length ? (
            <Table label={words.tabs.audit} rows={rows} id={(row) => row.id} columns={columns} />
          ) : (
            <Empty icon={ScrollText} title={words.noEntries} />
          )
        }
      </Loaded>
      <More query={entries} />
    </>
  );
}
