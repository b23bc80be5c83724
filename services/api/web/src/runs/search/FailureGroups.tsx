import { useId, useState } from "react";
import { Link } from "react-router";
import type { Schemas } from "../../api/client";
import { Button } from "../../ui/controls";
import { useFormats } from "../../ui/messages";
import { Badge } from "../../ui/states";
import { changed, useRunFilter } from "./filter";
import { useMessages } from "./messages";

const AT_FIRST = 4;

/** The failed runs among those that the filter matches, by cause. Each cause is a filter. */
export function FailureGroups({ groups }: { groups: Schemas["FailureGroups"] }) {
  const messages = useMessages();
  const formats = useFormats();
  const { params } = useRunFilter();
  const [showsAll, setShowsAll] = useState(false);
  const title = useId();
  const { items, total } = groups;
  if (!items.length) return null;
  const others = total - items.reduce((sum, group) => sum + group.count, 0);
  return (
    <section className="card failure-groups" aria-labelledby={title}>
      <header className="row">
        <h2 id={title}>{messages.byCause}</h2>
        <span className="muted">{messages.failedRuns(total, formats.number(total))}</span>
      </header>
      {groups.counted_since && (
        <p className="muted">{messages.countedSince(formats.time(groups.counted_since))}</p>
      )}
      <ul>
        {items.slice(0, showsAll ? undefined : AT_FIRST).map((group) => {
          const { workflow, error } = group;
          const cause = { workflow, error: error.code, node: error.node ?? undefined };
          const replaced = params.get("replaced") || "false";
          const only = changed(params, { ...cause, status: "failed", replaced });
          return (
            <li key={JSON.stringify(cause)}>
              <Link to={`?${only}`}>
                <Badge tone="bad">{formats.number(group.count)}</Badge>
                <span className="cause">
                  {workflow} <code>{error.code}</code> {error.node && messages.atNode(error.node)}
                </span>
                <span className="muted clip" title={error.message}>
                  {error.message}
                </span>
                <small className="muted">{formats.ago(group.last_at)}</small>
              </Link>
            </li>
          );
        })}
      </ul>
      {showsAll && others > 0 && <p className="muted">{messages.others(formats.number(others))}</p>}
      {items.length > AT_FIRST && (
        <Button look="quiet" aria-expanded={showsAll} onClick={() => setShowsAll(!showsAll)}>
          {showsAll ? messages.fewerCauses : messages.allCauses(items.length)}
        </Button>
      )}
    </section>
  );
}
