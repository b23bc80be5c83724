import { type ReactNode, useState } from "react";
import { Link } from "react-router";
import { fileUrl, type Schemas } from "../api/client";
import { useBlockTitles } from "../editor/blockTitles";
import { useFormats } from "../ui/messages";
import { Badge } from "../ui/states";
import { Value } from "../ui/Value";
import {
  ErrorNote,
  StatusBadge,
  type StepStatus,
  secondsBetween,
  tokensOf,
  useCacheFigures,
} from "./common";
import { useMessages } from "./messages";
import { Scores } from "./Scores";

type Step = Schemas["StepView"];
type Call = Schemas["CallView"];

type Props = { step: Step; status: StepStatus; action: ReactNode };

export function StepDetails({ step, status, action }: Props) {
  const messages = useMessages();
  const { title } = useBlockTitles();
  return (
    <section className="card stack step" aria-label={step.id}>
      <div className="row wrap">
        <h2>{step.id}</h2>
        <Badge>{title(step.type)}</Badge>
        <StatusBadge status={status} />
        {step.reused && <Badge tone="accent">{messages.reused}</Badge>}
        <span className="grow" />
        <Costs of={step} />
        {action}
      </div>
      <Scores scores={step.scores ?? {}} />
      <InputAndOutput key={step.id} of={step} />
      {step.calls.length > 0 && <h3>{messages.calls}</h3>}
      <div key={`calls ${step.id}`}>
        {step.calls.map((call, index) => (
          // biome-ignore lint/suspicious/noArrayIndexKey: calls are only added, and some have no id
          <CallRow key={index} call={call} />
        ))}
      </div>
    </section>
  );
}

function CallRow({ call }: { call: Call }) {
  const messages = useMessages();
  const [open, setOpen] = useState(false);
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <span className="row">
          <Badge tone={call.error ? "bad" : undefined}>{messages.kinds[call.kind]}</Badge>
          <span className="grow clip">
            {call.model ?? call.name} {call.attempt > 1 && `(${messages.attempt(call.attempt)})`}
          </span>
          {call.simulated && <Badge tone="warn">{messages.simulated}</Badge>}
          <Costs of={call} />
        </span>
      </summary>
      {open && (
        <div className="stack">
          {call.child && <Link to={`/runs/${call.child}`}>{messages.child}</Link>}
          <InputAndOutput of={call} />
        </div>
      )}
    </details>
  );
}

function Costs({ of: { usage, started_at, ended_at } }: { of: Step | Call }) {
  const messages = useMessages();
  const formats = useFormats();
  const tokens = usage ? tokensOf(usage) : 0;
  const parts = [
    tokens > 0 && `${formats.number(tokens)} ${messages.tokens.toLowerCase()}`,
    ...useCacheFigures(usage).map(([name, count]) => `${count} ${name.toLowerCase()}`),
    tokens > 0 && usage?.cost != null && formats.cost(usage.cost),
    ended_at && formats.duration(secondsBetween(started_at, ended_at)),
  ];
  return <small className="muted">{parts.filter(Boolean).join(" · ")}</small>;
}

export function InputAndOutput({ of: { input, output, error } }: { of: Step | Call }) {
  const messages = useMessages();
  const given = output?.parsed ?? output?.raw;
  return (
    <>
      {error && <ErrorNote error={error} />}
      {input != null && <ValueSection title={messages.input} value={input} />}
      {given != null && given !== "" && <ValueSection title={messages.output} value={given} />}
      {output?.files?.map((file) => (
        <a key={file.file} href={fileUrl(file.file)}>
          {file.name}
        </a>
      ))}
    </>
  );
}

export function ValueSection({ title, value }: { title: string; value: unknown }) {
  return (
    <div className="stack" style={{ gap: 4 }}>
      <h3>{title}</h3>
      <Value value={value} label={title} />
    </div>
  );
}
