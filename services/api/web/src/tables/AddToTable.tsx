import { Table2 } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import { toast } from "sonner";
import { api, read, type Schemas } from "../api/client";
import { useSession } from "../auth/session";
import { useTables } from "../editor/settings/lists";
import { Button, Field } from "../ui/controls";
import { FormDialog } from "../ui/dialogs";
import { Loaded } from "../ui/states";
import { NameField } from "./NameField";
import { useWords } from "./words";

/** A button that makes a row of a run. */
export function AddToTable({ run }: { run: Schemas["Run"] }) {
  const words = useWords();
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
    toast(words.added(name), {
      description: left_out.length ? words.leftOut(left_out.join(", ")) : undefined,
      action: { label: words.see, onClick: () => navigate(`/tables/${name}`) },
    });
  }
  return (
    <>
      <Button icon={Table2} onClick={() => setOpen(true)}>
        {words.addRun}
      </Button>
      {open && (
        <FormDialog
          title={words.addRun}
          action={words.add}
          onSubmit={add}
          onClose={() => setOpen(false)}
        >
          <p className="muted">{words.addRunHint}</p>
          <TableChoice suggested={run.workflow} />
          {run.status === "succeeded" && (
            <label className="row">
              <input type="checkbox" name="expected" defaultChecked /> {words.expect}
            </label>
          )}
        </FormDialog>
      )}
    </>
  );
}

function TableChoice({ suggested }: { suggested: string }) {
  const words = useWords();
  const [chosen, choose] = useState<string>();
  const query = useTables();
  return (
    <Loaded query={query}>
      {(tables) => {
        const likely = tables.find((each) => each.name === suggested) ?? tables[0];
        const table = chosen ?? likely?.name ?? "";
        return (
          <>
            <Field label={words.table}>
              <select name="table" value={table} onChange={(event) => choose(event.target.value)}>
                {tables.map((each) => (
                  <option key={each.name}>{each.name}</option>
                ))}
                <option value="">{words.new}</option>
              </select>
            </Field>
            {!table && <NameField defaultValue={suggested} />}
          </>
        );
      }}
    </Loaded>
  );
}
