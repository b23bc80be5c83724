import type { ReactNode } from "react";
import { exactJson, Value } from "../ui/Value";
import { useMessages } from "./messages";

/** Shows the arguments that were asked for and, as `children`, their edited version. */
export function Arguments({ asked, children }: { asked: unknown; children?: ReactNode }) {
  const messages = useMessages();
  if (asked == null && !children) return null;
  return (
    <div className="arguments">
      <TitledValue title={children ? messages.original : messages.arguments} value={asked} />
      {children}
    </div>
  );
}

export function TitledValue({ title, value }: { title: string; value: unknown }) {
  return (
    <div className="field">
      <small>{title}</small>
      <Value value={exactJson(value)} label={title} />
    </div>
  );
}
