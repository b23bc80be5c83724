import { ChevronDown, Pencil, Trash2 } from "lucide-react";
import { useState } from "react";
import { api, type Schemas } from "../api/client";
import { refreshing } from "../api/queries";
import { Button, Field, Menu, MenuItem } from "../ui/controls";
import { FormDialog } from "../ui/dialogs";
import { useCommonWords } from "../ui/words";
import { useWords } from "./words";

function change(name: string, body: Schemas["ColumnChanges"]) {
  return api
    .PATCH("/api/v1/tables/{name}/columns", { params: { path: { name } }, body })
    .then(refreshing("tables", name));
}

type HeadingProps = { table: string; column: string; mayEdit: boolean };

export function Heading({ table, column, mayEdit }: HeadingProps) {
  const words = useWords();
  const common = useCommonWords();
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
          {words.rename}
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
          <p>{words.forGood}</p>
        </FormDialog>
      )}
    </>
  );
}

/** Renames `column`, or else adds one. */
export function ColumnDialog(props: { table: string; column?: string; onClose: () => void }) {
  const { table, column, onClose } = props;
  const words = useWords();
  const submit = ({ name = "" }: Record<string, string>) =>
    change(table, column ? { rename: { [column]: name.trim() } } : { add: [name.trim()] });
  return (
    <FormDialog
      title={column ? `${words.rename} ${column}` : words.addColumn}
      action={column ? words.rename : words.add}
      onSubmit={submit}
      onClose={onClose}
    >
      <Field label={words.name}>
        <input name="name" defaultValue={column} required maxLength={200} autoComplete="off" />
      </Field>
    </FormDialog>
  );
}
