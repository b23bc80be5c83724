import "./search.css";
import { Link } from "react-router";
import type { Schemas } from "../../api/client";
import { useMessages } from "./messages";

type Props = { tags: Schemas["RunSummary"]["tags"]; within?: URLSearchParams };

/** A run's tags. Each leads to the runs that have it, `within` the current filter if one is given. */
export function Tags({ tags = {}, within }: Props) {
  const messages = useMessages();
  return Object.entries(tags).map(([name, value]) => {
    const tag = `${name}:${value}`;
    const params = new URLSearchParams(within);
    if (!params.has("tag", tag)) params.append("tag", tag);
    return (
      <Link key={name} className="badge chip" to={`/runs?${params}`} title={messages.withTag(tag)}>
        <span className="clip">{tag}</span>
      </Link>
    );
  });
}
