import type { Schemas } from "../api/client";
import { InputAndOutput } from "../runs/StepDetails";
import { useFormats } from "../ui/messages";
import { Badge } from "../ui/states";
import { useMessages } from "./messages";

export function ForkPreview({ of: shown }: { of: Schemas["ForkPreview"] }) {
  const messages = useMessages();
  const formats = useFormats();
  const counted = (nodes: Schemas["NodeSteps"][]) =>
    nodes.map(({ node, steps }) => (steps > 1 ? `${node} ×${formats.number(steps)}` : node));
  return (
    <>
      <div className="field">
        <h3>{messages.reused}</h3>
        <p>{counted(shown.reused).join(", ") || messages.nothing}</p>
      </div>
      {shown.unfinished.length > 0 && (
        <div className="field">
          <h3>{messages.unfinished}</h3>
          <p>{counted(shown.unfinished).join(", ")}</p>
        </div>
      )}
      {shown.notices.map(({ kind, node }) => (
        <p key={`${kind}/${node}`} className="callout warn">
          {messages.notices[kind](node ?? "")}
        </p>
      ))}
      {shown.writes.length ? (
        <section className="field" aria-label={messages.writes}>
          <h3>{messages.writes}</h3>
          <div className="step fork-writes">
            {shown.writes.map((write) => (
              <Write key={`${write.node}\n${write.tool}`} write={write} />
            ))}
          </div>
        </section>
      ) : (
        <p className="callout good">{messages.noWrites}</p>
      )}
    </>
  );
}

function Write({ write }: { write: Schemas["ForkWrite"] }) {
  const messages = useMessages();
  const about = [
    write.tool && messages.toolOf(write.node),
    write.workflow ? messages.runs(write.workflow) : write.type,
  ];
  const line = (
    <span className="row wrap">
      <strong>{write.tool ?? write.node}</strong>
      <span className="grow muted">{about.filter(Boolean).join(" · ")}</span>
      <small className="muted">{messages.made(write.made)}</small>
      <Badge tone={write.simulated || write.approval === "always" ? "good" : "warn"}>
        {write.simulated ? messages.simulated : messages.approvals[write.approval]}
      </Badge>
    </span>
  );
  if (!write.calls.length) return <div className="fork-write">{line}</div>;
  return (
    <details>
      <summary>{line}</summary>
      {write.calls.map(({ step, call }) => (
        <div key={call.id} className="stack">
          {step !== write.node && <code>{step}</code>}
          <InputAndOutput of={call} />
        </div>
      ))}
    </details>
  );
}
