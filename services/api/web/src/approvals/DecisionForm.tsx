import { useMutation } from "@tanstack/react-query";
import { Pencil, Undo2 } from "lucide-react";
import { useEffect, useState } from "react";
import type { Schemas } from "../api/client";
import { parseJson } from "../api/json";
import { Button, Field } from "../ui/controls";
import { GuardedButton } from "../ui/GuardedButton";
import { ErrorMessage } from "../ui/states";
import { useUnsaved } from "../ui/UnsavedGuard";
import { exactJson } from "../ui/Value";
import { Arguments } from "./Arguments";
import { useMessages } from "./messages";

type Request = Schemas["ApprovalRequest"];
export type Decision = Schemas["PersonsDecision"];
type Props = {
  request: Pick<Request, "kind" | "arguments"> & Partial<Pick<Request, "choices">>;
  onDecide: (decision: Decision) => Promise<unknown>;
  /** Gives what is typed and not yet sent, which must outlast the form. */
  onUnsent: (text: string) => void;
};

const CHOICES: Record<Request["kind"], Decision["decision"][]> = {
  tool: ["reject", "approve"],
  step: ["reject", "approve"],
  question: ["answer"],
  outcome: ["fail", "done", "retry"],
};

export function DecisionForm({ request, onDecide, onUnsent }: Props) {
  const messages = useMessages();
  const asked = request.arguments == null ? null : exactJson(request.arguments);
  const [edited, setEdited] = useState<string | null>(null);
  const [text, setText] = useState("");
  const isQuestion = request.kind === "question";
  const isEdited = edited !== null && edited !== asked;
  const unsent = [isEdited && edited, text].filter(Boolean).join("\n");
  useEffect(() => onUnsent(unsent), [unsent, onUnsent]);

  function editedArguments(): Decision["arguments"] {
    if (!isEdited) return undefined;
    let typed: Decision["arguments"];
    try {
      typed = parseJson(edited.trim() || "null");
    } catch (error) {
      throw error instanceof SyntaxError ? new Error(messages.notJson) : error;
    }
    // The server takes null for no edit, and would approve the original ones.
    if (typed === null) throw new Error(messages.emptied);
    return typed;
  }
  const decide = useMutation({
    meta: { showsFailure: true },
    onMutate: () => onUnsent(""),
    onError: () => onUnsent(unsent),
    mutationFn: async ({ decision, result = text }: Decision) =>
      onDecide({
        decision,
        arguments: decision === "approve" ? editedArguments() : undefined,
        ...(isQuestion ? { result } : { comment: text }),
      }),
  });
  useUnsaved({
    isUnsaved: () => unsent !== "" && !(decide.isPending || decide.isSuccess),
  });

  return (
    <>
      <Arguments asked={request.arguments}>
        {edited !== null && (
          <Field label={messages.edited}>
            <textarea
              rows={Math.min((asked ?? "").split("\n").length + 1, 16)}
              spellCheck={false}
              value={edited}
              onChange={(event) => setEdited(event.target.value)}
            />
          </Field>
        )}
      </Arguments>
      {isQuestion && Boolean(request.choices?.length) && (
        <div className="row wrap">
          {[...new Set(request.choices)].map((result) => (
            <GuardedButton
              key={result}
              disabled={decide.isPending}
              onClick={() => decide.mutate({ decision: "answer", result })}
            >
              {result}
            </GuardedButton>
          ))}
        </div>
      )}
      <Field
        label={isQuestion ? messages.result : messages.comment}
        hint={request.kind === "tool" && messages.commentHint}
      >
        <input value={text} maxLength={2000} onChange={(event) => setText(event.target.value)} />
      </Field>
      <div className="actions wrap">
        {asked && request.kind !== "outcome" && (
          <Button
            look="quiet"
            icon={edited === null ? Pencil : Undo2}
            onClick={() => setEdited(edited === null ? asked : null)}
          >
            {edited === null ? messages.edit : messages.dropEdit}
          </Button>
        )}
        {CHOICES[request.kind].map((decision) => (
          <GuardedButton
            key={decision}
            look={decision === "approve" || decision === "answer" ? "primary" : undefined}
            disabled={decide.isPending || (isQuestion && !text.trim())}
            onClick={() => decide.mutate({ decision })}
          >
            {messages.choices[decision]}
          </GuardedButton>
        ))}
      </div>
      {decide.error && <ErrorMessage error={decide.error} />}
    </>
  );
}
