import { Plus } from "lucide-react";
import { useId, useState } from "react";
import type { Schemas } from "../api/client";
import { useSession } from "../auth/session";
import { useMessages as useSettingsMessages } from "../settings/messages";
import { type MemberRole, RoleSelect } from "../settings/selects";
import { Button, Field } from "../ui/controls";
import { DeleteButton } from "../ui/DeleteButton";
import { FormDialog } from "../ui/dialogs";
import { useCommonMessages } from "../ui/messages";
import { type Column, Table } from "../ui/Table";
import { useMessages } from "./messages";
import { save, type View } from "./settings";

type Mapping = Schemas["GroupRole"];

export function Mappings({ view }: { view: View }) {
  const messages = useMessages();
  const common = useCommonMessages();
  const { roles } = useSettingsMessages();
  const session = useSession();
  const known = useId();
  const [adding, setAdding] = useState(false);
  const mappings = view.settings?.mappings ?? [];
  const without = (group: string, org: string) =>
    mappings.filter((each) => each.group !== group || each.org !== org);
  const add = ({ group = "", org = "", role }: Record<string, string>) =>
    save(view, {
      mappings: [...without(group.trim(), org), { group, org, role: role as MemberRole }],
    });
  const columns: Column<Mapping>[] = [
    { title: messages.group, cell: (each) => each.group },
    { title: messages.organisation, cell: (each) => each.org },
    { title: messages.role, cell: (each) => roles[each.role] },
    {
      title: "",
      cell: ({ group, org }) => (
        <DeleteButton
          name={`${group} (${org})`}
          warning={messages.mappingRemoval}
          onRemove={() => save(view, { mappings: without(group, org) })}
        />
      ),
    },
  ];
  return (
    <>
      <h2>{messages.mappings}</h2>
      <div className="row wrap">
        <p className="grow muted" style={{ flexBasis: 240 }}>
          {messages.mappingsHint}
        </p>
        <Button icon={Plus} onClick={() => setAdding(true)}>
          {messages.addMapping}
        </Button>
      </div>
      {mappings.length > 0 && (
        <Table
          label={messages.mappings}
          rows={mappings}
          id={(row) => JSON.stringify(row)}
          columns={columns}
        />
      )}
      {adding && (
        <FormDialog
          title={messages.addMapping}
          action={common.save}
          onSubmit={add}
          onClose={() => setAdding(false)}
        >
          <Field label={messages.group} hint={messages.groupHint}>
            <input name="group" required list={known} autoComplete="off" />
          </Field>
          <datalist id={known}>
            {view.trial?.profile?.groups.map((group) => (
              <option key={group} value={group} />
            ))}
          </datalist>
          <Field label={messages.organisation}>
            <select name="org" defaultValue={session.org}>
              {session.organisations.map(({ org }) => (
                <option key={org}>{org}</option>
              ))}
            </select>
          </Field>
          <Field label={messages.role}>
            <RoleSelect defaultValue="viewer" />
          </Field>
        </FormDialog>
      )}
    </>
  );
}
