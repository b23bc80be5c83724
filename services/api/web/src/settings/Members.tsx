import { api, read, type Schemas } from "../api/client";
import { invalidator, SESSION_KEY, usePagedList } from "../api/queries";
import { useSession } from "../auth/session";
import { Field } from "../ui/controls";
import { DeleteButton } from "../ui/DeleteButton";
import { useFormats } from "../ui/messages";
import type { Language } from "../ui/preferences";
import { Badge, ErrorMessage, LoadMore, QueryResult } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { MailFields, MailOutcome } from "./InvitationMail";
import { useMemberMessages } from "./memberMessages";
import { useMessages } from "./messages";
import { RoleEditor } from "./RoleEditor";
import { RoleSource } from "./RoleSource";
import { SecretIssuer } from "./SecretIssuer";
import { type MemberRole, RoleSelect } from "./selects";

// The change may be to one's own place.
const refresh = () => Promise.all([invalidator("members")(), invalidator(...SESSION_KEY)()]);

export function Members() {
  const messages = useMessages();
  const memberMessages = useMemberMessages();
  const session = useSession();
  const manages = session.may("owner");
  const members = usePagedList(["members"], (cursor) =>
    api.GET("/api/v1/members", { params: { query: { cursor } } }),
  );
  const change = (user: string, role: MemberRole) =>
    api
      .PATCH("/api/v1/members/{user}", { params: { path: { user } }, body: { role } })
      .then(refresh);
  const removalWarning = ({ id, platform_admin }: Schemas["Member"]) => {
    if (platform_admin) return messages.administratorRemoval;
    return id === session.user.id ? messages.ownRemoval : messages.memberRemoval;
  };
  const remove = (user: string) =>
    api.DELETE("/api/v1/members/{user}", { params: { path: { user } } }).then(refresh);
  const followGroups = (user: string) =>
    api.DELETE("/api/v1/members/{user}/given-role", { params: { path: { user } } }).then(refresh);
  async function invite({ email = "", role, connection, language }: Record<string, string>) {
    const mail = connection ? { connection, language: language as Language } : { mail: false };
    const body = { email, role: role as MemberRole, ...mail };
    const invitation = await read(api.POST("/api/v1/invitations", { body }));
    invalidator("invitations")();
    return {
      subject: email,
      secret: new URL(invitation.link, location.origin).href,
      note: connection && <MailOutcome invitation={invitation} />,
      delivered: invitation.mail.status === "sent" ? memberMessages.mailedLink : undefined,
    };
  }
  const source: Column<Schemas["Member"]> = {
    title: memberMessages.source,
    cell: (member) => (
      <RoleSource
        member={member}
        onFollowGroups={manages ? () => followGroups(member.id) : undefined}
      />
    ),
  };
  const columns: Column<Schemas["Member"]>[] = [
    {
      title: messages.name,
      cell: (member) => (
        <span className="row wrap">
          {member.name}
          {member.platform_admin && <Badge>{messages.roles.platform_admin}</Badge>}
        </span>
      ),
    },
    { title: messages.email, cell: (member) => member.email },
    {
      title: messages.role,
      cell: (member) =>
        manages ? (
          <RoleEditor member={member} onChange={(role) => change(member.id, role)} />
        ) : (
          messages.roles[member.role]
        ),
    },
    ...(members.data?.some((member) => member.mapped_role) ? [source] : []),
    {
      title: "",
      cell: (member) =>
        manages &&
        (!member.mapped_role || member.suspended) && (
          <DeleteButton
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
          hint={messages.membersHint}
          title={messages.invite}
          once={messages.invitationLink}
          onIssue={invite}
        >
          <Field label={messages.email} hint={messages.invitationHint}>
            <input name="email" type="email" required />
          </Field>
          <Field label={messages.role}>
            <RoleSelect defaultValue="editor" />
          </Field>
          <MailFields />
        </SecretIssuer>
      ) : (
        <p className="muted">{messages.membersHint}</p>
      )}
      <QueryResult query={members}>
        {(rows) => (
          <Table label={messages.tabs.members} rows={rows} id={(row) => row.id} columns={columns} />
        )}
      </QueryResult>
      <LoadMore query={members} />
      {manages && <Invitations />}
    </>
  );
}

function Invitations() {
  const messages = useMessages();
  const formats = useFormats();
  const invitations = usePagedList(["invitations"], (cursor) =>
    api.GET("/api/v1/invitations", { params: { query: { cursor } } }),
  );
  const remove = (invitation: string) =>
    api
      .DELETE("/api/v1/invitations/{invitation}", { params: { path: { invitation } } })
      .then(invalidator("invitations"));
  const columns: Column<Schemas["Link"]>[] = [
    { title: messages.email, cell: (link) => link.email },
    { title: messages.role, cell: (link) => link.role && messages.roles[link.role] },
    { title: messages.expires, cell: (link) => formats.ago(link.expires_at) },
    {
      title: "",
      cell: ({ id, email }) => (
        <DeleteButton
          name={email ?? id}
          warning={messages.invitationRemoval}
          onRemove={() => remove(id)}
        />
      ),
    },
  ];
  if (invitations.error && !invitations.data)
    return <ErrorMessage error={invitations.error} onRetry={() => invitations.refetch()} />;
  if (!invitations.data?.length) return null;
  return (
    <>
      <h2>{messages.invitations}</h2>
      <Table
        label={messages.invitations}
        rows={invitations.data}
        id={(row) => row.id}
        columns={columns}
      />
      <LoadMore query={invitations} />
    </>
  );
}
