import "./tables.css";
import { Plus, Table2, Upload } from "lucide-react";
import { useState } from "react";
import { Link, useNavigate } from "react-router";
import { api, type Schemas } from "../api/client";
import { invalidator, usePagedList } from "../api/queries";
import { useSession } from "../auth/session";
import { Button, Field } from "../ui/controls";
import { DeleteButton } from "../ui/DeleteButton";
import { FormDialog } from "../ui/dialogs";
import { useFormats } from "../ui/messages";
import { Page } from "../ui/Page";
import { EmptyState, LoadMore, QueryResult } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { ImportDialog } from "./ImportDialog";
import { useMessages } from "./messages";
import { NameField } from "./NameField";

export function Component() {
  const messages = useMessages();
  const formats = useFormats();
  const { may } = useSession();
  const [open, setOpen] = useState<"new" | "import">();
  const tables = usePagedList(["tables", "", "pages"], (cursor) =>
    api.GET("/api/v1/tables", { params: { query: { cursor } } }),
  );
  const remove = (name: string) =>
    api.DELETE("/api/v1/tables/{name}", { params: { path: { name } } }).then(invalidator("tables"));
  const columns: Column<Schemas["DataTable"]>[] = [
    { title: messages.name, cell: ({ name }) => <Link to={`/tables/${name}`}>{name}</Link> },
    {
      title: messages.columns,
      cell: (each) => <div className="muted clip column-names">{each.columns.join(", ")}</div>,
    },
    { title: messages.rows, cell: (each) => formats.number(each.rows), number: true },
    { title: messages.changed, cell: (each) => formats.ago(each.updated_at) },
    {
      title: "",
      cell: ({ name }) =>
        may("editor") && (
          <DeleteButton
            kind="tables"
            name={name}
            warning={messages.removal}
            onRemove={() => remove(name)}
          />
        ),
    },
  ];
  const actions = may("editor") && (
    <>
      <Button icon={Upload} onClick={() => setOpen("import")}>
        {messages.import}
      </Button>
      <Button look="primary" icon={Plus} onClick={() => setOpen("new")}>
        {messages.new}
      </Button>
    </>
  );
  return (
    <Page title={messages.title} hint={messages.hint} actions={actions}>
      <QueryResult query={tables}>
        {(items) =>
          items.length ? (
            <Table label={messages.title} rows={items} id={(each) => each.name} columns={columns} />
          ) : (
            <EmptyState icon={Table2} title={messages.none} hint={messages.noneHint} />
          )
        }
      </QueryResult>
      <LoadMore query={tables} />
      {open === "new" && <NewTable onClose={() => setOpen(undefined)} />}
      {open === "import" && <ImportDialog onClose={() => setOpen(undefined)} />}
    </Page>
  );
}

function NewTable({ onClose }: { onClose: () => void }) {
  const messages = useMessages();
  const navigate = useNavigate();
  async function create({ name = "", columns = "" }: Record<string, string>) {
    await api.PUT("/api/v1/tables/{name}", {
      params: { path: { name }, query: { replace: false } },
      body: { columns: columns.split(",").flatMap((each) => each.trim() || []) },
    });
    await navigate(`/tables/${name}`);
  }
  return (
    <FormDialog title={messages.new} action={messages.create} onSubmit={create} onClose={onClose}>
      <NameField />
      <Field label={messages.columns} hint={messages.columnsHint}>
        <input name="columns" defaultValue="input, expected" autoComplete="off" />
      </Field>
    </FormDialog>
  );
}
