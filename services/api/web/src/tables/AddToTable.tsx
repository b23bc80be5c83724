import { Table2 } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import { toast } from "sonner";
import { api, read, type Schemas } from "../api/client";
import { useSession } from "../auth/session";
import { useTables } from "../editor/settings/pickerQueries";
import { Button, Field } from "../ui/controls";
import { FormDialog } from "../ui/dialogs";
import { QueryResult } from "../ui/states";
import { useMessages } from "./messages";
import { NameField } from "./NameField";

/** A button that adds a run to a table, as a row. */
export function AddToTable({ run }: { run: Schemas["Run"] }) {
  const messages = useMessages();
  const navigate = useNavigate();
  const { may } = useSession();
  const [open, setOpen] = useState(false);
  if (!may("editor")) return null;

  async function add({ table, name: fresh = "", expected }: Record<string, string>) {
    const name = table || fresh;
    const { left_out } = await read(
      api.POST("/api/v1/tables/{name}/runs", {
        params: { path: { name } },
        body: { run: run.id, expected: Boolean(expected) },
      }),
    );
    toast(messages.added(name), {
      description: left_out.length ? messages.leftOut(left_out.join(", ")) : undefined,
      action: { label: messages.see, onClick: () => navigate(`/tables/${name}`) },
    });
  }
  return (
    <>
      <Button icon={Table2} onClick={() => setOpen(true)}>
        {messages.addRun}
      </Button>
      {open && (
        <FormDialog
          title={messages.addRun}
          action={messages.add}
          onSubmit={add}
          onClose={() => setOpen(false)}
        >
          <p className="muted">{messages.addRunHint}</p>
          <TableChoice suggested={run.workflow} />
          {run.status === "succeeded" && (
            <label className="row">
              <input type="checkbox" name="expected" defaultChecked /> {messages.expect}
            </label>
          )}
        </FormDialog>
      )}
    </>
  );
}

function TableChoice({ suggested }: { suggested: string }) {
  const messages = useMessages();
  const [chosen, choose] = useState<string>();
  const query = useTables();
  return (
    <QueryResult query={query}>
      {(tables) => {
        const likely = tables.find((each) => each.name === suggested) ?? tables[0];
        const table = chosen ?? likely?.name ?? "";
        return (
          <>
            <Field label={messages.table}>
              <select name="table" value={table} onChange={(event) => choose(event.target.value)}>
                {tables.map((each) => (
                  <option key={each.name}>{each.name}</option>
                ))}
                <option value="">{messages.new}</option>
              </select>
            </Field>
            {!table && <NameField defaultValue={suggested} />}
          </>
        );
      }}
    </QueryResult>
  );
}
