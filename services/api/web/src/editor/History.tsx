import { useQuery } from "@tanstack/react-query";
import { History as Clock } from "lucide-react";
import { useState } from "react";
import { toast } from "sonner";
import { api } from "../api/client";
import { useList } from "../api/queries";
import { Button } from "../ui/controls";
import { Dialog } from "../ui/dialogs";
import { Badge, Empty, Loaded, More } from "../ui/states";
import { useFormats } from "../ui/words";
import { Diff } from "./Diff";
import { replaceSource, useDraft } from "./draft";
import { useSaving } from "./saving";
import { versionQuery } from "./versions";
import { useWords } from "./words";

type HistoryProps = { onClose: () => void; onPublish: () => void };

export function History(props: HistoryProps) {
  const words = useWords();
  const formats = useFormats();
  const { name, version: live } = useSaving((each) => each.stored);
  const [picked, pick] = useState<number>();
  const versions = useList(["versions", name, live], (cursor) =>
    api.GET("/api/v1/workflows/{name}/versions", {
      params: { path: { name }, query: { cursor: cursor ? Number(cursor) : undefined } },
    }),
  );
  const chosen = picked ?? versions.data?.[0]?.version;
  return (
    <Dialog title={words.history} onClose={props.onClose} wide>
      <Loaded query={versions}>
        {(items) =>
          chosen === undefined ? (
            <Empty icon={Clock} title={words.noVersions} hint={words.noVersionsHint} />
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
                      <b className="grow">{words.version(version)}</b>
                      {version === live && <Badge tone="good">{words.live}</Badge>}
                    </span>
                    <small className="muted">{formats.time(published_at)}</small>
                  </button>
                ))}
                <More query={versions} />
              </div>
              <Version {...props} name={name} version={chosen} isLive={chosen === live} />
            </div>
          )
        }
      </Loaded>
    </Dialog>
  );
}

function Version(props: HistoryProps & { name: string; version: number; isLive: boolean }) {
  const { name, version, isLive, onClose, onPublish } = props;
  const words = useWords();
  const { source: draft, readOnly } = useDraft();
  const query = useQuery(versionQuery(name, version));
  const restore = (source: string, then: () => void) => {
    replaceSource(source);
    onClose();
    then();
  };
  return (
    <div className="stack">
      <h3>{words.since(version)}</h3>
      <Loaded query={query}>
        {({ source }) => (
          <>
            <Diff before={source} after={draft} label={words.since(version)} />
            {!readOnly && (
              <div className="actions">
                <Button
                  disabled={source === draft}
                  onClick={() => restore(source, () => toast(words.restored(version)))}
                >
                  {words.restore}
                </Button>
                {!isLive && (
                  <Button look="primary" onClick={() => restore(source, onPublish)}>
                    {words.rollBack}
                  </Button>
                )}
              </div>
            )}
          </>
        )}
      </Loaded>
    </div>
  );
}
