import type { Schemas } from "../api/client";
import { Exchange } from "../runs/StepDetails";
import { Badge } from "../ui/states";
import { useFormats } from "../ui/words";
import { useWords } from "./words";

export function Preview({ of: shown }: { of: Schemas["ForkPreview"] }) {
  const words = useWords();
  const formats = useFormats();
  const counted = (nodes: Schemas["NodeSteps"][]) =>
    nodes.map(({ node, steps }) => (steps > 1 ? `${node} ×${formats.number(steps)}` : node));
  return (
    <>
      <div className="field">
        <h3>{words.reused}</h3>
        <p>{counted(shown.reused).join(", ") || words.nothing}</p>
      </div>
      {shown.unfinished.length > 0 && (
        <div className="field">
          <h3>{words.unfinished}</h3>
          <p>{counted(shown.unfinished).join(", ")}</p>
        </div>
      )}
      {shown.notices.map(({ kind, node }) => (
        <p key={`${kind}/${node}`} className="callout warn">
          {words.notices[kind](node ?? "")}
        </p>
      ))}
      {shown.writes.length ? (
        <section className="field" aria-label={words.writes}>
          <h3>{words.writes}</h3>
          <div className="step fork-writes">
            {shown.writes.map((write) => (
              <Write key={`${write.node}\n${write.tool}`} write={write} />
            ))}
          </div>
        </section>
      ) : (
        <p className="callout good">{words.noWrites}</p>
      )}
    </>
  );
}

function Write({ write }: { write: Schemas["ForkWrite"] }) {
  const words = useWords();
  const about = [
    write.tool && words.toolOf(write.node),
    write.workflow ? words.runs(write.workflow) : write.type,
  ];
  const line = (
    <span className="row wrap">
      <strong>{write.tool ?? write.node}</strong>
      <span className="grow muted">{about.filter(Boolean).join(" · ")}</span>
      <small className="muted">{words.made(write.made)}</small>
      <Badge tone={write.simulated || write.approval === "always" ? "good" : "warn"}>
        {write.simulated ? words.simulated : words.approvals[write.approval]}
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
          <Exchange of={call} />
        </div>
      ))}
    </details>
  );
}
