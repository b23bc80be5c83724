import { useMutation } from "@tanstack/react-query";
import { Pencil, Plug, Plus } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { useLocation } from "react-router";
import { api, read, type Schemas } from "../api/client";
import { invalidator, usePagedList } from "../api/queries";
import { useSession } from "../auth/session";
import { useMessages as useOperationMessages } from "../operations/messages";
import { OperationsDialog } from "../operations/OperationsDialog";
import { Button, IconButton } from "../ui/controls";
import { DeleteButton } from "../ui/DeleteButton";
import { Page } from "../ui/Page";
import { Badge, EmptyState, ErrorMessage, LoadMore, QueryResult } from "../ui/states";
import { Addresses } from "./Addresses";
import { ConnectionDialog } from "./ConnectionDialog";
import { Consent } from "./Consent";
import { type ConnectionKind, useConnectionKinds } from "./kinds";
import { ModelsDialog } from "./ModelsDialog";
import { useMessages } from "./messages";
import { Outage } from "./Outage";
import { TestResult } from "./TestResult";
import { Vouching } from "./Vouching";

type Editing = { existing: Schemas["Connection"]; onSaved: () => void };

export function Component() {
  const messages = useMessages();
  const { may } = useSession();
  const [adding, setAdding] = useState(false);
  // Kept here, so that what is typed stays if someone deletes the connection meanwhile.
  const [editing, setEditing] = useState<Editing>();
  const connections = usePagedList(["connections", "pages"], (cursor) =>
    api.GET("/api/v1/connections", { params: { query: { cursor } } }),
  );
  const kinds = useConnectionKinds();
  const add = may("editor") && (
    <Button look="primary" icon={Plus} onClick={() => setAdding(true)}>
      {messages.add}
    </Button>
  );
  return (
    <Page title={messages.title} hint={messages.hint} actions={add}>
      <QueryResult query={kinds}>
        {(installed) => (
          <QueryResult query={connections}>
            {(items) =>
              items.length ? (
                items.map((each) => (
                  <ConnectionCard
                    key={each.name}
                    connection={each}
                    kind={installed.find((kind) => kind.provider === each.provider)}
                    onEdit={setEditing}
                  />
                ))
              ) : (
                <EmptyState icon={Plug} title={messages.none} hint={messages.noneHint} />
              )
            }
          </QueryResult>
        )}
      </QueryResult>
      <LoadMore query={connections} />
      {adding && <ConnectionDialog onClose={() => setAdding(false)} />}
      {editing && <ConnectionDialog {...editing} onClose={() => setEditing(undefined)} />}
    </Page>
  );
}

type CardProps = {
  connection: Schemas["Connection"];
  /** Undefined if its plug-in is no longer installed. */
  kind?: ConnectionKind;
  onEdit: (editing: Editing) => void;
};

function ConnectionCard({ connection, kind, onEdit }: CardProps) {
  const messages = useMessages();
  const { may } = useSession();
  const [showsModels, setShowsModels] = useState(false);
  const [showsOperations, setShowsOperations] = useState(false);
  const { operations } = useOperationMessages();
  const { name, allowance } = connection;
  const params = { path: { name } };
  const test = useMutation({
    mutationFn: (_tested: string) =>
      read(
        api.POST("/api/v1/connections/{name}/test", {
          params: { ...params, query: { details: true } },
        }),
      ),
    onSuccess: invalidator("connections"),
    meta: { showsFailure: true },
  });
  const remove = () =>
    api.DELETE("/api/v1/connections/{name}", { params }).then(invalidator("connections"));
  // A result says nothing about the connection that someone has made of it since.
  const settings = JSON.stringify({ ...connection, outage: null });
  const isCurrent = test.variables === settings;
  const card = useRef<HTMLElement>(null);
  const isLinkedTo = useLocation().hash === `#${name}`;
  useEffect(() => {
    if (isLinkedTo) card.current?.focus();
  }, [isLinkedTo]);

  return (
    <section
      ref={card}
      className="card stack"
      aria-label={name}
      tabIndex={isLinkedTo ? -1 : undefined}
    >
      <div className="row wrap">
        <div className="grow" style={{ minWidth: 200 }}>
          <div className="row wrap">
            <h2>{name}</h2>
            <Badge>{kind?.title ?? connection.provider}</Badge>
            {allowance.private && <Badge tone="warn">{messages.private}</Badge>}
            {allowance.http && <Badge tone="warn">{messages.http}</Badge>}
            {connection.max_concurrency && (
              <Badge>{messages.atOnce(connection.max_concurrency)}</Badge>
            )}
            {connection.requests_per_minute && (
              <Badge>{messages.aMinute(connection.requests_per_minute)}</Badge>
            )}
          </div>
          <Addresses {...{ connection, kind }} />
        </div>
        {kind?.servesModels && (
          <Button onClick={() => setShowsModels(true)}>{messages.models}</Button>
        )}
        {kind?.isDescribed && (
          <Button onClick={() => setShowsOperations(true)}>{operations}</Button>
        )}
        {may("editor") && (
          <>
            {kind?.isTestable && (
              <Button busy={test.isPending} onClick={() => test.mutate(settings)}>
                {messages.test}
              </Button>
            )}
            <IconButton
              label={messages.edit(name)}
              icon={Pencil}
              onClick={() => onEdit({ existing: connection, onSaved: test.reset })}
            />
            <DeleteButton
              kind="connections"
              name={name}
              warning={messages.removal}
              onRemove={remove}
            />
          </>
        )}
      </div>
      <Outage connection={connection} withError />
      <Consent connection={connection} canDisconnect />
      {connection.warnings.map((warning) => (
        <p key={warning} className="callout warn">
          {warning}
        </p>
      ))}
      <Vouching connection={connection} />
      {isCurrent && test.error && <ErrorMessage error={test.error} />}
      {isCurrent && test.data && <TestResult name={name} result={test.data} />}
      {showsModels && <ModelsDialog name={name} onClose={() => setShowsModels(false)} />}
      {showsOperations && (
        <OperationsDialog name={name} onClose={() => setShowsOperations(false)} />
      )}
    </section>
  );
}
