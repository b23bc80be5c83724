import { useMutation } from "@tanstack/react-query";
import { Link2, Plus } from "lucide-react";
import { useEffect } from "react";
import { api, read, type Schemas } from "../api/client";
import { invalidator, usePagedList } from "../api/queries";
import { useSession } from "../auth/session";
import { Button, CopyButton } from "../ui/controls";
import { DeleteButton } from "../ui/DeleteButton";
import { defineMessages, useFormats } from "../ui/messages";
import { EmptyState, ErrorMessage, LoadMore, QueryResult } from "../ui/states";
import { type Column, Table } from "../ui/Table";

const useMessages = defineMessages(
  {
    title: "Linked accounts",
    hint: "Link your account in Slack, Telegram or WhatsApp, to decide requests there as yourself.",
    getCode: "Get a code",
    code: "Your code",
    send: (time: string) =>
      `Send this code to the bot in a private message. It works once, until ${time}. Whoever sends it acts as you, so give it to nobody.`,
    none: "No account is linked",
    member: "Member",
    channel: "Channel",
    account: "Account",
    linked: "Linked",
    removal:
      "This account no longer acts as the member, unless its channel vouches for the member’s e-mail address, as Slack does.",
  },
  {
    title: "Comptes liés",
    hint: "Liez votre compte Slack, Telegram ou WhatsApp pour y décider des demandes en votre nom.",
    getCode: "Obtenir un code",
    code: "Votre code",
    send: (time) =>
      `Envoyez ce code au bot en message privé. Il ne sert qu’une fois, jusqu’au ${time}. Qui l’envoie agit en votre nom : ne le donnez à personne.`,
    none: "Aucun compte n’est lié",
    member: "Membre",
    channel: "Canal",
    account: "Compte",
    linked: "Date du lien",
    removal:
      "Ce compte n’agit plus au nom du membre, sauf si son canal garantit l’adresse e-mail du membre, comme le fait Slack.",
  },
);

const LINKS_POLL_MS = 3000;

/** A member's accounts in channels, and the code that links another. An owner sees everyone's. */
export function ChannelAccounts() {
  const messages = useMessages();
  const formats = useFormats();
  const session = useSession();
  const isOwner = session.may("owner");
  const route = isOwner ? "/api/v1/channel-accounts" : "/api/v1/auth/channel-accounts";
  const links = usePagedList(
    ["channel-accounts", route],
    (cursor) => api.GET(route, { params: { query: { cursor } } }),
    LINKS_POLL_MS,
  );
  const issue = useMutation({
    async mutationFn() {
      const { items } = await read(api.GET("/api/v1/auth/channel-accounts"));
      return { ...(await read(api.POST("/api/v1/auth/link-code"))), earlier: items.map(stampOf) };
    },
  });
  const isUsed = links.data?.some(
    (link) => link.member === session.user.email && !issue.data?.earlier.includes(stampOf(link)),
  );
  const { isSuccess, reset } = issue;
  useEffect(() => {
    if (isSuccess && isUsed) reset();
  }, [isSuccess, isUsed, reset]);
  const unlink = (account: string) =>
    api
      .DELETE(`${route}/{account}`, { params: { path: { account } } })
      .then(invalidator("channel-accounts"));

  const columns: Column<Schemas["ChannelAccount"]>[] = [
    { title: messages.member, cell: (link) => link.member },
    { title: messages.channel, cell: (link) => link.channel },
    { title: messages.account, cell: accountName },
    { title: messages.linked, cell: (link) => formats.time(link.linked_at) },
    {
      title: "",
      cell: (link) => (
        <DeleteButton
          name={accountName(link)}
          warning={messages.removal}
          onRemove={() => unlink(link.id)}
        />
      ),
    },
  ];
  return (
    <>
      <div className="row wrap">
        <p className="grow muted">{messages.hint}</p>
        <Button look="primary" icon={Plus} busy={issue.isPending} onClick={() => issue.mutate()}>
          {messages.getCode}
        </Button>
      </div>
      {issue.error && <ErrorMessage error={issue.error} />}
      {issue.data && (
        <section className="card stack" role="status">
          <p>{messages.send(formats.time(issue.data.expires_at))}</p>
          <div className="row">
            <input
              readOnly
              aria-label={messages.code}
              value={issue.data.code}
              onFocus={(event) => event.target.select()}
            />
            <CopyButton text={issue.data.code} />
          </div>
        </section>
      )}
      <QueryResult query={links}>
        {(rows) =>
          rows.length ? (
            <Table label={messages.title} rows={rows} id={(row) => row.id} columns={columns} />
          ) : (
            <EmptyState icon={Link2} title={messages.none} />
          )
        }
      </QueryResult>
      <LoadMore query={links} />
    </>
  );
}

const stampOf = (link: Schemas["ChannelAccount"]) => `${link.id} ${link.linked_at}`;

function accountName({ name, user }: Schemas["ChannelAccount"]): string {
  return name ? `${name} (${user})` : user;
}
