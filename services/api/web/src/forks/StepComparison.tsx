import { diffWordsWithSpace } from "diff";
import { useMemo, useState } from "react";
import type { Schemas } from "../api/client";
import { useBlockTitles } from "../editor/blockTitles";
import { StatusBadge } from "../runs/common";
import { InputAndOutput } from "../runs/StepDetails";
import { Badge } from "../ui/states";
import { exactJson, Value } from "../ui/Value";
import { useMessages } from "./messages";

type StepPair = Schemas["StepPair"];
type Step = Schemas["ComparedStep"];
type Aspect = StepPair["differs"][number];

const SIDES = ["left", "right"] as const;
const MARKS = { left: ["del", "added"], right: ["ins", "removed"] } as const;
const MAX_DIFF_LENGTH = 20_000;

export function differs(pair: StepPair): boolean {
  return pair.change !== "same" && pair.change !== "reused";
}

export function StepComparison({ pair, openAtFirst }: { pair: StepPair; openAtFirst: boolean }) {
  const messages = useMessages();
  const { title } = useBlockTitles();
  const [toggled, setOpen] = useState<boolean>();
  const open = toggled ?? openAtFirst;
  return (
    <details open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <span className="row">
          <strong className="clip">{pair.id}</strong>
          <span className="grow muted">{title((pair.right ?? pair.left)?.type ?? "")}</span>
          <Badge tone={differs(pair) ? "warn" : undefined}>{messages.changes[pair.change]}</Badge>
        </span>
      </summary>
      {open && (
        <div className="stack">
          {pair.differs.length ? (
            pair.differs.map((aspect) => <Difference key={aspect} pair={pair} aspect={aspect} />)
          ) : (
            <div className="sides">
              {SIDES.map((side) => (
                <div key={side} data-title={messages.sides[side]}>
                  <StepSide step={pair[side]} />
                </div>
              ))}
            </div>
          )}
        </div>
      )}
    </details>
  );
}

function StepSide({ step }: { step: Step | null }) {
  const messages = useMessages();
  if (!step) return <p className="muted">{messages.absent}</p>;
  return (
    <div className="stack">
      <div>
        <StatusBadge status={step.status} />
      </div>
      <InputAndOutput of={step} />
    </div>
  );
}

function Difference({ pair, aspect }: { pair: StepPair; aspect: Aspect }) {
  const messages = useMessages();
  const label = messages.aspects[aspect];
  const [left = "", right = ""] = SIDES.map((side) => textOf(pair[side] as Step, aspect));
  const parts = useMemo(
    () =>
      left.length + right.length < MAX_DIFF_LENGTH &&
      diffWordsWithSpace(left, right, { maxEditLength: 300 }),
    [left, right],
  );
  return (
    <div className="field">
      <h3>{label}</h3>
      <div className="sides">
        {SIDES.map((side) => {
          const [Mark, hidden] = MARKS[side];
          return (
            <div key={side} data-title={messages.sides[side]}>
              {aspect === "status" ? (
                <StatusBadge status={(pair[side] as Step).status} />
              ) : parts ? (
                // biome-ignore lint/a11y: it scrolls, so the keyboard must reach it
                <pre className="value" role="group" aria-label={label} tabIndex={0}>
                  {parts
                    .filter((part) => !part[hidden])
                    .map(({ added, removed, value }, at) =>
                      // biome-ignore lint/suspicious/noArrayIndexKey: words have no other identity
                      added || removed ? <Mark key={at}>{value}</Mark> : value,
                    )}
                </pre>
              ) : (
                <Value value={side === "left" ? left : right} label={label} />
              )}
            </div>
          );
        })}
      </div>
    </div>
  );
}

function textOf(step: Step, aspect: Aspect): string {
  const value = {
    ...step,
    ports: step.ports.join(", "),
    output: outputOf(step),
    error: errorOf(step),
    calls: step.calls.map((call) => ({
      [call.kind]: call.model ?? call.name,
      simulated: call.simulated || undefined,
      input: call.input ?? undefined,
      output: outputOf(call) === "" ? undefined : outputOf(call),
      error: errorOf(call),
    })),
  }[aspect];
  return typeof value === "string" ? value : value == null ? "" : exactJson(value);
}

function outputOf({ output }: Step | Schemas["CallView"]): unknown {
  const given = output?.parsed ?? output?.raw;
  const files = output?.files?.map(({ file: _, ...described }) => described);
  return files || output?.citations
    ? { output: given, files, citations: output?.citations }
    : given;
}

function errorOf({ error }: Step | Schemas["CallView"]): string | undefined {
  return error ? `${error.code}: ${error.message}` : undefined;
}
