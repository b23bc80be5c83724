import { useMutation } from "@tanstack/react-query";
import { api, read, type Schemas } from "../api/client";
import { refreshing, SESSION, useList } from "../api/queries";
import { useSession } from "../auth/session";
import { Field } from "../ui/controls";
import { Removal } from "../ui/Removal";
import { Loaded, More } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { useFormats } from "../ui/words";
import { Adder, type MemberRole, RoleSelect } from "./parts";
import { useWords } from "./words";

// The change may be to one's own place.
const refresh = () => Promise.all([refreshing("members")(), refreshing(...SESSION)()]);

export function Members() {
  const words = useWords();
  const manages = useSession().may("owner");
  const members = useList(["members"], (cursor) =>
    api.GET("/api/v1/members", { params: { query: { cursor } } }),
  );
  const change = useMutation({
    mutationFn: ({ user, role }: { user: string; role: MemberRole }) =>
      api.PATCH("/api/v1/members/{user}", { params: { path: { user } }, body: { role } }),
    onSettled: refresh,
  });
  const remove = (user: string) =>
    api.DELETE("/api/v1/members/{user}", { params: { path: { user } } }).then(refresh);
  async function invite({ email = "", role }: Record<string, string>) {
    const body = { email, role: role as MemberRole };
    const { link } = await read(api.POST("/api/v1/invitations", { body }));
    await refreshing("invitations")();
    return new URL(link, location.origin).href;
  }
  const columns: Column<Schemas["Member"]>[] = [
    { title: words.name, cell: (member) => member.name },
    { title: words.email, cell: (member) => member.email },
    {
      title: words.role,
      cell: ({ id, name, role }) =>
        manages ? (
          <RoleSelect
            aria-label={words.roleOf(name)}
            style={{ width: "auto" }}
            value={role}
            onChange={(event) =>
              change.mutate({ user: id, role: event.target.value as MemberRole })
            }
          />
        ) : (
          words.roles[role]
        ),
    },
    {
      title: "",
      cell: ({ id, name }) =>
        manages && (
          <Removal name={name} warning={words.memberRemoval} onRemove={() => remove(id)} />
        ),
    },
  ];
  return (
    <>
      <div className="row">
        <p className="grow muted">{words.membersHint}</p>
        {manages && (
          <Adder title={words.invite} once={words.invitationLink} onAdd={invite}>
            <Field label={words.email}>
              <input name="email" type="email" required />
            </Field>
            <Field label={words.role}>
              <RoleSelect defaultValue="editor" />
            </Field>
          </Adder>
        )}
      </div>
      <Loaded query={members}>
        {(rows) => (
          <Table label={words.tabs.members} rows={rows} id={(row) => row.id} columns={columns} />
        )}
      </Loaded>
      <More query={members} />
      {manages && <Invitations />}
    </>
  );
}

function Invitations() {
  const words = useWords();
  const formats = useFormats();
  const invitations = useList(["invitations"], (cursor) =>
    api.GET("/api/v1/invitations", { params: { query: { cursor } } }),
  );
  const remove = (invitation: string) =>
    api
      .DELETE("/api/v1/invitations/{invitation}", { params: { path: { invitation } } })
      .then(refreshing("invitations"));
  const columns: Column<Schemas["Link"]>[] = [
    { title: words.email, cell: (link) => link.email },
    { title: words.role, cell: (link) => link.role && words.roles[link.role] },
    { title: words.expires, cell: (link) => formats.ago(link.expires_at) },
    {
      title: "",
      cell: ({ id, email }) => (
        <Removal name={email ?? id} warning={words.invitationRemoval} onRemove={() => remove(id)} />
      ),
    },
  ];
  if (!invitations.data?.length) return null;
  return (
    <>
      <h2>{words.invitations}</h2>
      <Table
        label={words.invitations}
        rows={invitations.data}
        id={(row) => row.id}
        columns={columns}
      />
      <More query={invitations} />
    </>
  );
}
