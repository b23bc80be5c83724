import { ChevronDown, Pencil, Trash2 } from "lucide-react";
import { useState } from "react";
import { api, type Schemas } from "../api/client";
import { invalidator } from "../api/queries";
import { Button, Field, Menu, MenuItem } from "../ui/controls";
import { FormDialog } from "../ui/dialogs";
import { useCommonMessages } from "../ui/messages";
import { useMessages } from "./messages";

function change(name: string, body: Schemas["ColumnChanges"]) {
  return api
    .PATCH("/api/v1/tables/{name}/columns", { params: { path: { name } }, body })
    .then(invalidator("tables", name));
}

type HeadingProps = { table: string; column: string; mayEdit: boolean };

export function Heading({ table, column, mayEdit }: HeadingProps) {
  const messages = useMessages();
  const common = useCommonMessages();
  const [asking, ask] = useState<"name" | "removal">();
  const close = () => ask(undefined);
  const name = (
    <span className="clip grow" title={column}>
      {column}
    </span>
  );
  if (!mayEdit) return name;
  const button = (
    <Button look="quiet">
      {name} <ChevronDown />
    </Button>
  );
  return (
    <>
      <Menu button={button}>
        <MenuItem icon={Pencil} onSelect={() => ask("name")}>
          {messages.rename}
        </MenuItem>
        <MenuItem icon={Trash2} onSelect={() => ask("removal")}>
          {common.delete}
        </MenuItem>
      </Menu>
      {asking === "name" && <ColumnDialog table={table} column={column} onClose={close} />}
      {asking === "removal" && (
        <FormDialog
          danger
          title={`${common.delete} ${column}`}
          action={common.delete}
          onSubmit={() => change(table, { remove: [column] })}
          onClose={close}
        >
          <p>{messages.forGood}</p>
        </FormDialog>
      )}
    </>
  );
}

/** Renames `column`, or else adds one. */
export function ColumnDialog(props: { table: string; column?: string; onClose: () => void }) {
  const { table, column, onClose } = props;
  const messages = useMessages();
  const submit = ({ name = "" }: Record<string, string>) =>
    change(table, column ? { rename: { [column]: name.trim() } } : { add: [name.trim()] });
  return (
    <FormDialog
      title={column ? `${messages.rename} ${column}` : messages.addColumn}
      action={column ? messages.rename : messages.add}
      onSubmit={submit}
      onClose={onClose}
    >
      <Field label={messages.name}>
        <input name="name" defaultValue={column} required maxLength={200} autoComplete="off" />
      </Field>
    </FormDialog>
  );
}
