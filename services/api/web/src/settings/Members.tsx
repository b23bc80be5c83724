import { api, read, type Schemas } from "../api/client";
import { refreshing, SESSION, useList } from "../api/queries";
import { useSession } from "../auth/session";
import { Field } from "../ui/controls";
import { Removal } from "../ui/Removal";
import { Badge, Failure, Loaded, More } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { useFormats } from "../ui/words";
import { type MemberRole, RoleSelect } from "./parts";
import { RoleChoice } from "./RoleChoice";
import { SecretIssuer } from "./SecretIssuer";
import { useWords } from "./words";

// The change may be to one's own place.
const refresh = () => Promise.all([refreshing("members")(), refreshing(...SESSION)()]);

export function Members() {
  const words = useWords();
  const session = useSession();
  const manages = session.may("owner");
  const members = useList(["members"], (cursor) =>
    api.GET("/api/v1/members", { params: { query: { cursor } } }),
  );
  const change = (user: string, role: MemberRole) =>
    api
      .PATCH("/api/v1/members/{user}", { params: { path: { user } }, body: { role } })
      .then(refresh);
  const removalWarning = ({ id, platform_admin }: Schemas["Member"]) => {
    if (platform_admin) return words.administratorRemoval;
    return id === session.user.id ? words.ownRemoval : words.memberRemoval;
  };
  const remove = (user: string) =>
    api.DELETE("/api/v1/members/{user}", { params: { path: { user } } }).then(refresh);
  async function invite({ email = "", role }: Record<string, string>) {
    const body = { email, role: role as MemberRole };
    const { link } = await read(api.POST("/api/v1/invitations", { body }));
    refreshing("invitations")();
    return { subject: email, secret: new URL(link, location.origin).href };
  }
  const columns: Column<Schemas["Member"]>[] = [
    {
      title: words.name,
      cell: (member) => (
        <span className="row wrap">
          {member.name}
          {member.platform_admin && <Badge>{words.roles.platform_admin}</Badge>}
        </span>
      ),
    },
    { title: words.email, cell: (member) => member.email },
    {
      title: words.role,
      cell: (member) =>
        manages ? (
          <RoleChoice member={member} onChange={(role) => change(member.id, role)} />
        ) : (
          words.roles[member.role]
        ),
    },
    {
      title: "",
      cell: (member) =>
        manages && (
          <Removal
            name={member.name}
            warning={removalWarning(member)}
            onRemove={() => remove(member.id)}
          />
        ),
    },
  ];
  return (
    <>
      {manages ? (
        <SecretIssuer
          hint={words.membersHint}
          title={words.invite}
          once={words.invitationLink}
          onIssue={invite}
        >
          <Field label={words.email} hint={words.invitationHint}>
            <input name="email" type="email" required />
          </Field>
          <Field label={words.role}>
            <RoleSelect defaultValue="editor" />
          </Field>
        </SecretIssuer>
      ) : (
        <p className="muted">{words.membersHint}</p>
      )}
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
  if (invitations.error && !invitations.data)
    return <Failure error={invitations.error} onRetry={() => invitations.refetch()} />;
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
