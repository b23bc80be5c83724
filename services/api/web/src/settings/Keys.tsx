import { KeyRound } from "lucide-react";
import { api, read, type Schemas } from "../api/client";
import { invalidator, usePagedList } from "../api/queries";
import { Field } from "../ui/controls";
import { DeleteButton } from "../ui/DeleteButton";
import { useFormats } from "../ui/messages";
import { EmptyState, LoadMore, QueryResult } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { useMemberMessages } from "./memberMessages";
import { useMessages } from "./messages";
import { SecretIssuer } from "./SecretIssuer";
import { type MemberRole, RoleSelect, WorkflowSelect } from "./selects";

async function add({ name = "", role, workflow, days }: Record<string, string>) {
  const body = {
    name,
    role: role as MemberRole,
    workflows: workflow ? [workflow] : null,
    expires_in: days ? `${days}d` : null,
  };
  const { key, follows } = await read(api.POST("/api/v1/keys", { body }));
  invalidator("keys")();
  const note = follows && <p className="callout warn">{useMemberMessages.now().followsWarning}</p>;
  return { subject: name, secret: key, note };
}

const revoke = (key_id: string) =>
  api.DELETE("/api/v1/keys/{key_id}", { params: { path: { key_id } } }).then(invalidator("keys"));

export function Keys() {
  const messages = useMessages();
  const memberMessages = useMemberMessages();
  const formats = useFormats();
  const keys = usePagedList(["keys"], (cursor) =>
    api.GET("/api/v1/keys", { params: { query: { cursor } } }),
  );
  const columns: Column<Schemas["ApiKey"]>[] = [
    { title: messages.name, cell: (key) => key.name },
    {
      title: messages.role,
      cell: ({ role, follows }) => (
        <span className="row wrap">
          {messages.roles[role]}
          {follows && (
            <small className="muted">{memberMessages.follows(follows.email ?? follows.name)}</small>
          )}
        </span>
      ),
    },
    { title: messages.workflow, cell: (key) => key.workflows?.join(", ") ?? messages.allWorkflows },
    { title: messages.created, cell: (key) => formats.time(key.created_at) },
    {
      title: messages.expires,
      cell: (key) => (key.expires_at ? formats.ago(key.expires_at) : messages.never),
    },
    {
      title: "",
      cell: ({ id, name }) => (
        <DeleteButton name={name} warning={messages.keyRemoval} onRemove={() => revoke(id)} />
      ),
    },
  ];
  return (
    <>
      <SecretIssuer
        hint={messages.keysHint}
        title={messages.newKey}
        once={messages.keyShown}
        onIssue={add}
      >
        <Field label={messages.name}>
          <input name="name" required />
        </Field>
        <Field label={messages.role}>
          <RoleSelect defaultValue="editor" />
        </Field>
        <Field label={messages.workflow}>
          <WorkflowSelect />
        </Field>
        <Field label={messages.days}>
          <input name="days" type="number" min={1} placeholder={messages.never} />
        </Field>
      </SecretIssuer>
      <QueryResult query={keys}>
        {(rows) =>
          rows.length ? (
            <Table label={messages.tabs.keys} rows={rows} id={(row) => row.id} columns={columns} />
          ) : (
            <EmptyState icon={KeyRound} title={messages.noKeys} />
          )
        }
      </QueryResult>
      <LoadMore query={keys} />
    </>
  );
}
