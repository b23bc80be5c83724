import { useMutation } from "@tanstack/react-query";
import { Pencil } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Schemas } from "../api/client";
import { parseJson } from "../api/json";
import { Button, Field } from "../ui/controls";
import { Badge, Failure, type Tone } from "../ui/states";
import { exactJson, Value } from "../ui/Value";
import { useFormats } from "../ui/words";
import { useWords } from "./words";

type Request = Schemas["ApprovalRequest"];
export type Decision = Schemas["PersonsDecision"];
type Shown = "kind" | "status" | "tool" | "effect" | "message" | "arguments" | "expires_at";

type Props = {
  request: Pick<Request, Shown> & Partial<Pick<Request, "verdict">>;
  /** Left out for someone who may not decide. */
  onDecide?: (decision: Decision) => Promise<unknown>;
  children?: ReactNode;
};

const CHOICES: Record<Request["kind"], Decision["decision"][]> = {
  tool: ["reject", "approve"],
  step: ["reject", "approve"],
  question: ["answer"],
  outcome: ["fail", "done", "retry"],
};
const TONES: Partial<Record<Request["status"], Tone>> = {
  pending: "warn",
  approved: "good",
  done: "good",
  rejected: "bad",
  failed: "bad",
};

export function ApprovalCard({ request, onDecide, children }: Props) {
  const words = useWords();
  const formats = useFormats();
  const { kind, status, verdict } = request;
  const title =
    kind === "tool" || kind === "outcome" ? words[kind](request.tool ?? "") : words[kind];
  const counts = verdict?.edited ? verdict.arguments : request.arguments;
  const open = status === "pending";
  return (
    <section className="card stack" aria-label={title} style={{ gap: 10 }}>
      <div className="row wrap">
        <h2 style={{ overflowWrap: "anywhere" }}>{title}</h2>
        {request.effect && <Badge>{words.effects[request.effect]}</Badge>}
        <span className="grow" />
        <Badge tone={TONES[status]}>
          {words.statuses[status]} {verdict?.by && words.by(verdict.by.name)}
        </Badge>
      </div>
      {children}
      {request.message && <p style={{ whiteSpace: "pre-wrap" }}>{request.message}</p>}
      {open && onDecide ? (
        <Choices request={request} onDecide={onDecide} />
      ) : (
        counts != null && <Value value={exactJson(counts)} label={words.arguments} />
      )}
      {verdict?.comment && <p className="callout">{verdict.comment}</p>}
      {open && (
        <small className="muted">
          {!onDecide && words.forOthers} {words.expires(formats.ago(request.expires_at))}
        </small>
      )}
    </section>
  );
}

function Choices({ request, onDecide }: Required<Omit<Props, "children">>) {
  const words = useWords();
  const asked = request.arguments == null ? null : exactJson(request.arguments);
  const [edited, setEdited] = useState<string | null>(null);
  const [text, setText] = useState("");
  const isQuestion = request.kind === "question";

  function editedArguments() {
    try {
      return edited === null || edited === asked
        ? undefined
        : parseJson<Decision["arguments"]>(edited);
    } catch {
      throw new Error(words.notJson);
    }
  }
  const decide = useMutation({
    meta: { showsFailure: true },
    mutationFn: async (decision: Decision["decision"]) =>
      onDecide({
        decision,
        arguments: decision === "approve" ? editedArguments() : undefined,
        [isQuestion ? "result" : "comment"]: text,
      }),
  });

  return (
    <>
      {edited === null ? (
        asked && <Value value={asked} label={words.arguments} />
      ) : (
        <Field label={words.arguments}>
          <textarea
            rows={Math.min(edited.split("\n").length + 1, 16)}
            style={{ fontFamily: "var(--mono)" }}
            spellCheck={false}
            value={edited}
            onChange={(event) => setEdited(event.target.value)}
          />
        </Field>
      )}
      <Field
        label={isQuestion ? words.result : words.comment}
        hint={request.kind === "tool" && words.commentHint}
      >
        <input value={text} maxLength={2000} onChange={(event) => setText(event.target.value)} />
      </Field>
      {decide.error && <Failure error={decide.error} />}
      <div className="actions wrap">
        {asked && edited === null && request.kind !== "outcome" && (
          <Button look="quiet" icon={Pencil} onClick={() => setEdited(asked)}>
            {words.edit}
          </Button>
        )}
        {CHOICES[request.kind].map((choice) => (
          <Button
            key={choice}
            look={choice === "approve" || choice === "answer" ? "primary" : undefined}
            disabled={decide.isPending}
            busy={decide.isPending && decide.variables === choice}
            onClick={() => decide.mutate(choice)}
          >
            {words.choices[choice]}
          </Button>
        ))}
      </div>
    </>
  );
}
