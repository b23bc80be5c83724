import { api, type Schemas } from "../api/client";
import { usePagedList } from "../api/queries";
import { useSession } from "../auth/session";
import { ConfirmButton } from "../ui/ConfirmButton";
import { useFormats } from "../ui/messages";
import { Badge, ErrorMessage, LoadMore } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { useMessages } from "./messages";
import { refresh, SSO_KEY } from "./settings";

const SHOWN_GROUPS = 8;

const unlink = (user: string) =>
  api.DELETE("/api/v1/users/{user}/identity", { params: { path: { user } } }).then(refresh);

export function LinkedPeople() {
  const messages = useMessages();
  const formats = useFormats();
  const own = useSession().user.id;
  const people = usePagedList([...SSO_KEY, "identities"], (cursor) =>
    api.GET("/api/v1/platform/sso/identities", { params: { query: { cursor } } }),
  );
  const columns: Column<Schemas["LinkedPerson"]>[] = [
    { title: messages.address, cell: (each) => each.email },
    {
      title: messages.groups,
      cell: ({ groups }) =>
        groups.slice(0, SHOWN_GROUPS).join(", ") +
        (groups.length > SHOWN_GROUPS ? ` (+${groups.length - SHOWN_GROUPS})` : ""),
    },
    {
      title: messages.state,
      cell: ({ confirmed, confirmed_at, problem }) => (
        <span className="row wrap">
          {confirmed && confirmed_at ? (
            messages.confirmed(formats.ago(confirmed_at))
          ) : (
            <Badge tone="warn">{messages.lapsed}</Badge>
          )}
          {problem && <small className="muted">{problem}</small>}
        </span>
      ),
    },
    {
      title: "",
      cell: ({ user, email }) =>
        user !== own && (
          <ConfirmButton
            action={messages.unlink}
            title={messages.unlinkTitle(email)}
            warning={messages.unlinkWarning}
            onConfirm={() => unlink(user)}
          />
        ),
    },
  ];
  if (people.error && !people.data)
    return <ErrorMessage error={people.error} onRetry={() => people.refetch()} />;
  if (!people.data?.length) return null;
  return (
    <>
      <h2>{messages.people}</h2>
      <Table label={messages.people} rows={people.data} id={(row) => row.user} columns={columns} />
      <LoadMore query={people} />
    </>
  );
}
