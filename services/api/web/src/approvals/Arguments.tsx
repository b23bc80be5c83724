import type { ReactNode } from "react";
import { exactJson, Value } from "../ui/Value";
import { useWords } from "./words";

/** What was asked for and, as `children`, the edit of it. */
export function Arguments({ asked, children }: { asked: unknown; children?: ReactNode }) {
  const words = useWords();
  if (asked == null && !children) return null;
  return (
    <div className="arguments">
      <Titled title={children ? words.original : words.arguments} value={asked} />
      {children}
    </div>
  );
}

export function Titled({ title, value }: { title: string; value: unknown }) {
  return (
    <div className="field">
      <small>{title}</small>
      <Value value={exactJson(value)} label={title} />
    </div>
  );
}
