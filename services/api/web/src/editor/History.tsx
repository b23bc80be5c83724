import { useQuery } from "@tanstack/react-query";
import { History as Clock } from "lucide-react";
import { useState } from "react";
import { toast } from "sonner";
import { api } from "../api/client";
import { usePagedList } from "../api/queries";
import { Button } from "../ui/controls";
import { Dialog } from "../ui/dialogs";
import { useFormats } from "../ui/messages";
import { Badge, EmptyState, LoadMore, QueryResult } from "../ui/states";
import { useAutosave } from "./autosave";
import { Diff } from "./Diff";
import { replaceSource, useDraft } from "./draft";
import { useMessages } from "./messages";
import { versionQuery } from "./versions";

type HistoryProps = { onClose: () => void; onPublish: () => void };

export function History(props: HistoryProps) {
  const messages = useMessages();
  const formats = useFormats();
  const { name, version: live } = useAutosave((each) => each.stored);
  const [picked, pick] = useState<number>();
  const versions = usePagedList(["versions", name, live], (cursor) =>
    api.GET("/api/v1/workflows/{name}/versions", {
      params: { path: { name }, query: { cursor: cursor ? Number(cursor) : undefined } },
    }),
  );
  const chosen = picked ?? versions.data?.[0]?.version;
  return (
    <Dialog title={messages.history} onClose={props.onClose} wide>
      <QueryResult query={versions}>
        {(items) =>
          chosen === undefined ? (
            <EmptyState icon={Clock} title={messages.noVersions} hint={messages.noVersionsHint} />
          ) : (
            <div className="history">
              <div className="versions">
                {items.map(({ version, published_at }) => (
                  <button
                    type="button"
                    key={version}
                    aria-pressed={version === chosen}
                    onClick={() => pick(version)}
                  >
                    <span className="row">
                      <b className="grow">{messages.version(version)}</b>
                      {version === live && <Badge tone="good">{messages.live}</Badge>}
                    </span>
                    <small className="muted">{formats.time(published_at)}</small>
                  </button>
                ))}
                <LoadMore query={versions} />
              </div>
              <Version {...props} name={name} version={chosen} isLive={chosen === live} />
            </div>
          )
        }
      </QueryResult>
    </Dialog>
  );
}

function Version(props: HistoryProps & { name: string; version: number; isLive: boolean }) {
  const { name, version, isLive, onClose, onPublish } = props;
  const messages = useMessages();
  const { source: draft, readOnly } = useDraft();
  const query = useQuery(versionQuery(name, version));
  const restore = (source: string, then: () => void) => {
    replaceSource(source);
    onClose();
    then();
  };
  return (
    <div className="stack">
      <h3>{messages.since(version)}</h3>
      <QueryResult query={query}>
        {({ source }) => (
          <>
            <Diff before={source} after={draft} label={messages.since(version)} />
            {!readOnly && (
              <div className="actions">
                <Button
                  disabled={source === draft}
                  onClick={() => restore(source, () => toast(messages.restored(version)))}
                >
                  {messages.restore}
                </Button>
                {!isLive && (
                  <Button look="primary" onClick={() => restore(source, onPublish)}>
                    {messages.rollBack}
                  </Button>
                )}
              </div>
            )}
          </>
        )}
      </QueryResult>
    </div>
  );
}
