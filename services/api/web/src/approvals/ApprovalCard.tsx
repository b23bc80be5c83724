import "./approvals.css";
import { type ReactNode, useEffect, useLayoutEffect, useRef, useState } from "react";
import type { Schemas } from "../api/client";
import { useFormats } from "../ui/messages";
import { Badge, type Tone } from "../ui/states";
import { exactJson } from "../ui/Value";
import { Arguments, TitledValue } from "./Arguments";
import { type Decision, DecisionForm } from "./DecisionForm";
import { useMessages } from "./messages";

export type { Decision };

type Request = Schemas["ApprovalRequest"];
type ShownFields = "kind" | "status" | "tool" | "effect" | "message" | "arguments" | "expires_at";

type Props = {
  /** A chat's has no verdict: its `arguments` are those that count, beside the original ones. */
  request: Pick<Request, ShownFields> &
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
const MAX_TIMER_MS = 2 ** 31 - 1;

export function ApprovalCard({ request, onDecide, children }: Props) {
  const messages = useMessages();
  const formats = useFormats();
  const { kind, verdict } = request;
  const hasExpired = useHasPassed(request.expires_at);
  const status = request.status === "pending" && hasExpired ? "expired" : request.status;
  const open = status === "pending";
  const decidable = open && onDecide;
  const card = useHeldHeight(Boolean(decidable));
  const [unsent, setUnsent] = useState("");
  const title =
    kind === "tool" || kind === "outcome" ? messages[kind](request.tool ?? "") : messages[kind];
  return (
    <section ref={card} className="card stack approval" aria-label={title}>
      <div className="row wrap">
        <h2>{title}</h2>
        {request.effect && <Badge>{messages.effects[request.effect]}</Badge>}
        <span className="grow" />
        {open && <Badge tone={TONES.pending}>{messages.statuses.pending}</Badge>}
      </div>
      {children}
      {request.message && <p className="verbatim">{request.message}</p>}
      {decidable ? (
        <DecisionForm request={request} onDecide={onDecide} onUnsent={setUnsent} />
      ) : (
        <RequestArguments {...request} />
      )}
      <div className="ending" aria-live="polite">
        {open ? (
          <small className="muted">
            {!onDecide && messages.forOthers} {messages.expires(formats.ago(request.expires_at))}
          </small>
        ) : (
          <p className={`callout verbatim ${TONES[status] ?? ""}`}>
            <strong>
              {messages.statuses[status]} {verdict?.by && messages.by(verdict.by.name)}
            </strong>
            {[verdict?.result, verdict?.comment]
              .filter((each) => each != null)
              .map((each) => `\n${typeof each === "string" ? each : exactJson(each)}`)}
          </p>
        )}
        {!decidable && unsent && (
          <p className="callout warn verbatim">{`${messages.unsent}\n${unsent}`}</p>
        )}
      </div>
    </section>
  );
}

function RequestArguments({
  verdict,
  original_arguments: original,
  arguments: given,
}: Props["request"]) {
  const messages = useMessages();
  const edit = verdict?.edited ? verdict.arguments : original == null ? null : given;
  return (
    <Arguments asked={original ?? given}>
      {edit != null && <TitledValue title={messages.approved} value={edit} />}
    </Arguments>
  );
}

/**
 * True once `time` passes while the page is open. A time that is already past here is left to the
 * server: this computer's clock may be wrong.
 */
function useHasPassed(time: string): boolean {
  const [come, setCome] = useState<string>();
  useEffect(() => {
    const left = Date.parse(time) - Date.now();
    if (left <= 0 || left > MAX_TIMER_MS) return;
    const timer = setTimeout(() => setCome(time), left);
    return () => clearTimeout(timer);
  }, [time]);
  return come === time;
}

/** Keeps a card's height once its buttons are gone, so that the next card does not slide up. */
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
