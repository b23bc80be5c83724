import "./tables.css";
import { Plus, Table2, Upload } from "lucide-react";
import { useState } from "react";
import { Link, useNavigate } from "react-router";
import { api, type Schemas } from "../api/client";
import { refreshing, useList } from "../api/queries";
import { useSession } from "../auth/session";
import { Button, Field } from "../ui/controls";
import { FormDialog } from "../ui/dialogs";
import { Page } from "../ui/Page";
import { Removal } from "../ui/Removal";
import { Empty, Loaded, More } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { useFormats } from "../ui/words";
import { ImportDialog } from "./ImportDialog";
import { NameField } from "./NameField";
import { useWords } from "./words";

export function Component() {
  const words = useWords();
  const formats = useFormats();
  const { may } = useSession();
  const [open, setOpen] = useState<"new" | "import">();
  const tables = useList(["tables", "", "pages"], (cursor) =>
    api.GET("/api/v1/tables", { params: { query: { cursor } } }),
  );
  const remove = (name: string) =>
    api.DELETE("/api/v1/tables/{name}", { params: { path: { name } } }).then(refreshing("tables"));
  const columns: Column<Schemas["DataTable"]>[] = [
    { title: words.name, cell: ({ name }) => <Link to={`/tables/${name}`}>{name}</Link> },
    {
      title: words.columns,
      cell: (each) => <div className="muted clip column-names">{each.columns.join(", ")}</div>,
    },
    { title: words.rows, cell: (each) => formats.number(each.rows), number: true },
    { title: words.changed, cell: (each) => formats.ago(each.updated_at) },
    {
      title: "",
      cell: ({ name }) =>
        may("editor") && (
          <Removal
            kind="tables"
            name={name}
            warning={words.removal}
            onRemove={() => remove(name)}
          />
        ),
    },
  ];
  const actions = may("editor") && (
    <>
      <Button icon={Upload} onClick={() => setOpen("import")}>
        {words.import}
      </Button>
      <Button look="primary" icon={Plus} onClick={() => setOpen("new")}>
        {words.new}
      </Button>
    </>
  );
  return (
    <Page title={words.title} hint={words.hint} actions={actions}>
      <Loaded query={tables}>
        {(items) =>
          items.length ? (
            <Table label={words.title} rows={items} id={(each) => each.name} columns={columns} />
          ) : (
            <Empty icon={Table2} title={words.none} hint={words.noneHint} />
          )
        }
      </Loaded>
      <More query={tables} />
      {open === "new" && <NewTable onClose={() => setOpen(undefined)} />}
      {open === "import" && <ImportDialog onClose={() => setOpen(undefined)} />}
    </Page>
  );
}

function NewTable({ onClose }: { onClose: () => void }) {
  const words = useWords();
  const navigate = useNavigate();
  async function create({ name = "", columns = "" }: Record<string, string>) {
    await api.PUT("/api/v1/tables/{name}", {
      params: { path: { name }, query: { replace: false } },
      body: { columns: columns.split(",").flatMap((each) => each.trim() || []) },
    });
    await navigate(`/tables/${name}`);
  }
  return (
    <FormDialog title={words.new} action={words.create} onSubmit={create} onClose={onClose}>
      <NameField />
      <Field label={words.columns} hint={words.columnsHint}>
        <input name="columns" defaultValue="input, expected" autoComplete="off" />
      </Field>
    </FormDialog>
  );
}
