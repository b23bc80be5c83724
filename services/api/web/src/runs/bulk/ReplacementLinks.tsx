import { Replace } from "lucide-react";
import { Link } from "react-router";
import type { Schemas } from "../../api/client";
import { useMessages } from "./messages";

/** Links a failed run to its replacement, and a replacement to the run before it. */
export function ReplacementLinks({ run }: { run: Schemas["Run"] }) {
  const messages = useMessages();
  const links = [
    [run.replaces, messages.replaces, messages.original],
    [run.replaced_by, messages.replacedBy, messages.replacement],
  ];
  return links.map(
    ([id, text, label]) =>
      id && (
        <p key={id} className="callout accent row wrap">
          <Replace />
          <span className="grow">{text}</span>
          <Link to={`/runs/${id}`}>{label}</Link>
        </p>
      ),
  );
}
