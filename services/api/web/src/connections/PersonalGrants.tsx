import { useState } from "react";
import { api, type Schemas } from "../api/client";
import { invalidator, usePagedList } from "../api/queries";
import { useSession } from "../auth/session";
import { Button } from "../ui/controls";
import { FormDialog } from "../ui/dialogs";
import { useFormats } from "../ui/messages";
import { Badge, LoadMore, QueryResult } from "../ui/states";
import { useMessages } from "./messages";

/** Says that each person connects their own account and, to an editor, who has. */
export function PersonalGrants({ name, listed }: { name: string; listed?: boolean }) {
  const messages = useMessages();
  const isEditor = useSession().may("editor");
  return (
    <div className="stack">
      <div className="row wrap">
        <Badge>{messages.perUser}</Badge>
        <small className="muted">{messages.perUserHint}</small>
      </div>
      {listed && isEditor && <Holders name={name} />}
    </div>
  );
}

function Holders({ name }: { name: string }) {
  const messages = useMessages();
  const formats = useFormats();
  const [leaving, setLeaving] = useState<Schemas["PersonalGrant"]>();
  const grants = usePagedList(["connections", name, "grants"], (cursor) =>
    api.GET("/api/v1/connections/{name}/grants", { params: { path: { name }, query: { cursor } } }),
  );
  const revoke = (holder: string) =>
    api
      .DELETE("/api/v1/connections/{name}/grants/{holder}", { params: { path: { name, holder } } })
      .then(invalidator("connections"));
  return (
    <>
      <QueryResult query={grants}>
        {(items) =>
          items.length ? (
            items.map((grant) => (
              <div key={grant.holder} className="row wrap">
                <span className="grow">
                  {nameOf(grant)}{" "}
                  <small className="muted">
                    {grant.person.channel}, {grant.person.email ?? grant.person.id}
                    {grant.connected_at && `, ${formats.ago(grant.connected_at)}`}
                  </small>
                </span>
                <Badge tone={grant.state === "connected" ? "good" : "warn"}>
                  {messages.consentStates[grant.state]}
                </Badge>
                <Button
                  aria-label={messages.revokeOf(nameOf(grant))}
                  onClick={() => setLeaving(grant)}
                >
                  {messages.revoke}
                </Button>
              </div>
            ))
          ) : (
            <p className="muted">{messages.noHolder}</p>
          )
        }
      </QueryResult>
      <LoadMore query={grants} />
      {leaving && (
        <FormDialog
          title={messages.revokeOf(nameOf(leaving))}
          action={messages.revoke}
          danger
          onSubmit={() => revoke(leaving.holder)}
          onClose={() => setLeaving(undefined)}
        >
          <p>{messages.revocation}</p>
        </FormDialog>
      )}
    </>
  );
}

function nameOf({ person }: Schemas["PersonalGrant"]): string {
  return person.name || person.id;
}
