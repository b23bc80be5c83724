import "./approvals.css";
import { type ReactNode, useEffect, useLayoutEffect, useRef, useState } from "react";
import type { Schemas } from "../api/client";
import { Badge, type Tone } from "../ui/states";
import { exactJson } from "../ui/Value";
import { useFormats } from "../ui/words";
import { Arguments, Titled } from "./Arguments";
import { type Decision, DecisionForm } from "./DecisionForm";
import { useWords } from "./words";

export type { Decision };

type Request = Schemas["ApprovalRequest"];
type Shown = "kind" | "status" | "tool" | "effect" | "message" | "arguments" | "expires_at";

type Props = {
  /** A chat's has no verdict: its `arguments` are those that count, beside the original ones. */
  request: Pick<Request, Shown> &
    Partial<
      Pick<Request, "verdict" | "choices"> & Pick<Schemas["ChatRequest"], "original_arguments">
    >;
  /** Left out for someone who may not decide. */
  onDecide?: (decision: Decision) => Promise<unknown>;
  children?: ReactNode;
};

const TONES: Partial<Record<Request["status"], Tone>> = {
  pending: "warn",
  approved: "good",
  answered: "good",
  done: "good",
  rejected: "bad",
  failed: "bad",
};
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export function ApprovalCard({ request, onDecide, children }: Props) {
  const words = useWords();
  const formats = useFormats();
  const { kind, verdict } = request;
  const hasExpired = useHasCome(request.expires_at);
  const status = request.status === "pending" && hasExpired ? "expired" : request.status;
  const open = status === "pending";
  const decidable = open && onDecide;
  const card = useHeldHeight(Boolean(decidable));
  const [unsent, setUnsent] = useState("");
  const title =
    kind === "tool" || kind === "outcome" ? words[kind](request.tool ?? "") : words[kind];
  return (
    <section ref={card} className="card stack approval" aria-label={title}>
      <div className="row wrap">
        <h2>{title}</h2>
        {request.effect && <Badge>{words.effects[request.effect]}</Badge>}
        <span className="grow" />
        {open && <Badge tone={TONES.pending}>{words.statuses.pending}</Badge>}
      </div>
      {children}
      {request.message && <p className="verbatim">{request.message}</p>}
      {decidable ? (
        <DecisionForm request={request} onDecide={onDecide} onUnsent={setUnsent} />
      ) : (
        <Asked {...request} />
      )}
      <div className="ending" aria-live="polite">
        {open ? (
          <small className="muted">
            {!onDecide && words.forOthers} {words.expires(formats.ago(request.expires_at))}
          </small>
        ) : (
          <p className={`callout verbatim ${TONES[status] ?? ""}`}>
            <strong>
              {words.statuses[status]} {verdict?.by && words.by(verdict.by.name)}
            </strong>
            {[verdict?.result, verdict?.comment]
              .filter((each) => each != null)
              .map((each) => `\n${typeof each === "string" ? each : exactJson(each)}`)}
          </p>
        )}
        {!decidable && unsent && (
          <p className="callout warn verbatim">{`${words.unsent}\n${unsent}`}</p>
        )}
      </div>
    </section>
  );
}

function Asked({ verdict, original_arguments: original, arguments: given }: Props["request"]) {
  const words = useWords();
  const edit = verdict?.edited ? verdict.arguments : original == null ? null : given;
  return (
    <Arguments asked={original ?? given}>
      {edit != null && <Titled title={words.approved} value={edit} />}
    </Arguments>
  );
}

/** A time that is already past here is left to the server: this computer's clock may be wrong. */
function useHasCome(time: string): boolean {
  const [come, setCome] = useState<string>();
  useEffect(() => {
    const left = Date.parse(time) - Date.now();
    if (left <= 0 || left > LONGEST_TIMER_MS) return;
    const timer = setTimeout(() => setCome(time), left);
    return () => clearTimeout(timer);
  }, [time]);
  return come === time;
}

/** Once its buttons are gone the card stays as tall, so that the next one does not slide up. */
function useHeldHeight(hasButtons: boolean) {
  const card = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    const element = card.current;
    if (!(element && hasButtons)) return;
    element.style.minHeight = "";
    let height = element.getBoundingClientRect().height;
    const observer = new ResizeObserver(() => {
      height = element.getBoundingClientRect().height;
    });
    observer.observe(element);
    return () => {
      observer.disconnect();
      element.style.minHeight = `${height}px`;
    };
  }, [hasButtons]);
  return card;
}
