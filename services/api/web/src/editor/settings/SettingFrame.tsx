import { ChevronRight } from "lucide-react";
import { type ReactNode, useId, useState } from "react";
import type { ControlProps, FieldMessage } from "./formContext";

type Props = {
  label?: string;
  hint?: ReactNode;
  notes?: FieldMessage[];
  tools?: ReactNode;
  /** The control goes on the label's line. */
  inline?: boolean;
  /** The control holds others, so the hint and the errors come before it. */
  tall?: boolean;
  children: (aria: ControlProps["aria"]) => ReactNode;
};

/** A setting's label, control, hint and errors. */
export function SettingFrame({ label, hint, notes = [], tools, inline, tall, children }: Props) {
  const id = useId();
  const control = children({
    id,
    "aria-describedby": hint || notes.length ? `${id}-about` : undefined,
    "aria-invalid": notes.some((note) => note.tone === "bad"),
  });
  const about = (hint || notes.length > 0) && (
    <div id={`${id}-about`}>
      <FieldMessages notes={notes} />
      {hint && <small>{hint}</small>}
    </div>
  );
  return (
    <div className="setting">
      {label && (
        <div className="row heading">
          <label htmlFor={id} className="grow">
            {label}
          </label>
          {tools}
          {inline && control}
        </div>
      )}
      {tall && about}
      {!(label && inline) && control}
      {!tall && about}
    </div>
  );
}

/** Starts with a word, not with a placeholder or a key, whose case matters. */
const SENTENCE = /^\p{Ll}+[ ’]/u;

export function FieldMessages({ notes }: { notes: FieldMessage[] }) {
  return notes.map(({ setting, message, tone }) => (
    <p
      key={setting + message}
      className={`note ${tone} ${SENTENCE.test(message) ? "sentence" : ""}`}
    >
      <HelpText text={message} />
    </p>
  ));
}

/** Shows a help text, with `code` between backticks. */
export function HelpText({ text }: { text: string }) {
  const parts = text.split("`").map((part, at) => [`${at}`, part, at % 2 === 1] as const);
  return (
    <span>
      {parts.map(([key, part, isCode]) => (isCode ? <code key={key}>{part}</code> : part))}
    </span>
  );
}

type CollapsibleProps = { title: string; count: number; hasError: boolean; children: ReactNode };

/** A collapsed section that opens on an error, and stays open once that is fixed. */
export function Collapsible({ title, count, hasError, children }: CollapsibleProps) {
  const [isOpen, setOpen] = useState(hasError);
  const [hadError, setHadError] = useState(hasError);
  if (hasError !== hadError) {
    setHadError(hasError);
    if (hasError) setOpen(true);
  }
  return (
    <details className="fold" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary className="row">
        <ChevronRight />
        {title}
        {count > 0 && <span className={`badge ${hasError ? "bad" : ""}`}>{count}</span>}
      </summary>
      {isOpen && <div className="stack">{children}</div>}
    </details>
  );
}
