import { useMutation } from "@tanstack/react-query";
import { Pencil, Plug, Plus } from "lucide-react";
import { useState } from "react";
import { api, read, type Schemas } from "../api/client";
import { refreshing, useList } from "../api/queries";
import { useSession } from "../auth/session";
import { Button, IconButton } from "../ui/controls";
import { Page } from "../ui/Page";
import { Removal } from "../ui/Removal";
import { Badge, Empty, Failure, Loaded, More } from "../ui/states";
import { ConnectionDialog } from "./ConnectionDialog";
import { ModelsDialog } from "./ModelsDialog";
import { PROVIDERS } from "./providers";
import { useWords } from "./words";

export function Component() {
  const words = useWords();
  const { may } = useSession();
  const [adding, setAdding] = useState(false);
  const connections = useList(["connections", "pages"], (cursor) =>
    api.GET("/api/v1/connections", { params: { query: { cursor } } }),
  );
  const add = may("editor") && (
    <Button look="primary" icon={Plus} onClick={() => setAdding(true)}>
      {words.add}
    </Button>
  );
  return (
    <Page title={words.title} hint={words.hint} actions={add}>
      <Loaded query={connections}>
        {(items) =>
          items.length ? (
            items.map((each) => <ConnectionCard key={each.name} connection={each} />)
          ) : (
            <Empty icon={Plug} title={words.none} hint={words.noneHint} />
          )
        }
      </Loaded>
      <More query={connections} />
      {adding && <ConnectionDialog onClose={() => setAdding(false)} />}
    </Page>
  );
}

function ConnectionCard({ connection }: { connection: Schemas["Connection"] }) {
  const words = useWords();
  const { may } = useSession();
  const [open, setOpen] = useState<"edit" | "models">();
  const { name, allowance } = connection;
  const about = PROVIDERS[connection.provider];
  const params = { path: { name } };
  const test = useMutation({
    mutationFn: () => read(api.POST("/api/v1/connections/{name}/test", { params })),
    meta: { showsFailure: true },
  });
  const remove = () =>
    api.DELETE("/api/v1/connections/{name}", { params }).then(refreshing("connections"));
  const listed = test.data?.models ?? test.data?.tools?.length;

  return (
    <section className="card stack" aria-label={name}>
      <div className="row wrap">
        <div className="grow" style={{ minWidth: 200 }}>
          <div className="row wrap">
            <h2>{name}</h2>
            <Badge>{words.providers[connection.provider]}</Badge>
            {allowance.private && <Badge tone="warn">{words.private}</Badge>}
            {allowance.http && <Badge tone="warn">{words.http}</Badge>}
          </div>
          <p className="muted clip">{connection.base_url}</p>
        </div>
        {about.serves === "models" && (
          <Button onClick={() => setOpen("models")}>{words.models}</Button>
        )}
        {may("editor") && (
          <>
            {about.testable && (
              <Button busy={test.isPending} onClick={() => test.mutate()}>
                {words.test}
              </Button>
            )}
            <IconButton label={words.edit(name)} icon={Pencil} onClick={() => setOpen("edit")} />
            <Removal kind="connections" name={name} warning={words.removal} onRemove={remove} />
          </>
        )}
      </div>
      {connection.warnings.map((warning) => (
        <p key={warning} className="callout warn">
          {warning}
        </p>
      ))}
      {test.error && <Failure error={test.error} />}
      {test.data && (
        <p className="callout good" role="status">
          {words.works(name)} {listed != null && words.listed(listed)}
        </p>
      )}
      {open === "edit" && (
        <ConnectionDialog
          existing={connection}
          onSaved={test.reset}
          onClose={() => setOpen(undefined)}
        />
      )}
      {open === "models" && <ModelsDialog name={name} onClose={() => setOpen(undefined)} />}
    </section>
  );
}
