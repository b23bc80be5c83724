import { KeyRound } from "lucide-react";
import { api, read, type Schemas } from "../api/client";
import { refreshing, useList } from "../api/queries";
import { Field } from "../ui/controls";
import { Removal } from "../ui/Removal";
import { Empty, Loaded, More } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { useFormats } from "../ui/words";
import { type MemberRole, RoleSelect, WorkflowSelect } from "./parts";
import { SecretIssuer } from "./SecretIssuer";
import { useWords } from "./words";

async function add({ name = "", role, workflow, days }: Record<string, string>) {
  const body = {
    name,
    role: role as MemberRole,
    workflows: workflow ? [workflow] : null,
    expires_in: days ? `${days}d` : null,
  };
  const { key } = await read(api.POST("/api/v1/keys", { body }));
  refreshing("keys")();
  return { subject: name, secret: key };
}

const revoke = (key_id: string) =>
  api.DELETE("/api/v1/keys/{key_id}", { params: { path: { key_id } } }).then(refreshing("keys"));

export function Keys() {
  const words = useWords();
  const formats = useFormats();
  const keys = useList(["keys"], (cursor) =>
    api.GET("/api/v1/keys", { params: { query: { cursor } } }),
  );
  const columns: Column<Schemas["ApiKey"]>[] = [
    { title: words.name, cell: (key) => key.name },
    { title: words.role, cell: (key) => words.roles[key.role] },
    { title: words.workflow, cell: (key) => key.workflows?.join(", ") ?? words.allWorkflows },
    { title: words.created, cell: (key) => formats.time(key.created_at) },
    {
      title: words.expires,
      cell: (key) => (key.expires_at ? formats.ago(key.expires_at) : words.never),
    },
    {
      title: "",
      cell: ({ id, name }) => (
        <Removal name={name} warning={words.keyRemoval} onRemove={() => revoke(id)} />
      ),
    },
  ];
  return (
    <>
      <SecretIssuer hint={words.keysHint} title={words.newKey} once={words.keyShown} onIssue={add}>
        <Field label={words.name}>
          <input name="name" required />
        </Field>
        <Field label={words.role}>
          <RoleSelect defaultValue="editor" />
        </Field>
        <Field label={words.workflow}>
          <WorkflowSelect />
        </Field>
        <Field label={words.days}>
          <input name="days" type="number" min={1} placeholder={words.never} />
        </Field>
      </SecretIssuer>
      <Loaded query={keys}>
        {(rows) =>
          rows.length ? (
            <Table label={words.tabs.keys} rows={rows} id={(row) => row.id} columns={columns} />
          ) : (
            <Empty icon={KeyRound} title={words.noKeys} />
          )
        }
      </Loaded>
      <More query={keys} />
    </>
  );
}
