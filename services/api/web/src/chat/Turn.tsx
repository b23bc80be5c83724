import { Hourglass, LoaderCircle, Wrench } from "lucide-react";
import { useDeferredValue, useEffect, useState } from "react";
import { api, read, type Schemas } from "../api/client";
import { followRun } from "../api/events";
import { ApprovalCard, type Decision } from "../approvals/ApprovalCard";
import { useMessages as useApprovalMessages } from "../approvals/messages";
import { CopyButton } from "../ui/controls";
import { CompletedWrites } from "./CompletedWrites";
import { chatApiUrl, chatPath } from "./location";
import { Markdown } from "./Markdown";
import { useMessages } from "./messages";
import { OwnConsent } from "./OwnGrants";
import { Choices, Files, Sources, UserMessage, WorkingIndicator } from "./thread";

export type Progress = Schemas["ChatProgress"];
type Props = {
  turn: Schemas["ChatTurn"];
  followed: boolean;
  onProgress: (run: string, progress: Progress) => void;
};

export function Turn({ turn, followed, onProgress }: Props) {
  const messages = useMessages();
  const { run_id: run, progress } = turn;
  const { status, parts, reply } = progress;
  // `after` is the number of parts before it. What is said ahead of a tool call becomes a part.
  const [streamed, setStreamed] = useState({ text: "", after: 0 });
  const [failure, setFailure] = useState<Error>();

  useEffect(() => {
    if (!followed) return;
    const leaving = new AbortController();
    let after = 0;
    const take = (event: Progress | Schemas["ChatText"]) => {
      if (event.type === "text") {
        const at = after;
        setStreamed(({ text }) => ({ text: (event.offset ? text : "") + event.text, after: at }));
      } else {
        after = event.parts.length;
        onProgress(run, event);
      }
    };
    followRun(`${chatApiUrl}/runs/${run}/events`, take, leaving.signal).catch(setFailure);
    return () => leaving.abort();
  }, [run, followed, onProgress]);

  async function decide(approval: string, body: Decision) {
    const params = { path: { ...chatPath, approval } };
    await read(api.POST("/api/v1/chat/{org}/{name}/approvals/{approval}", { params, body }));
    // A turn that is not followed hears of it no other way. At work again, it will be.
    if (!followed) onProgress(run, { ...progress, status: "running" });
  }

  const isCurrent = streamed.after === parts.length && status !== "failed";
  const latest = reply ?? progress.partial_reply ?? (isCurrent ? streamed.text : "");
  const deferred = useDeferredValue(latest);
  const answer = latest && deferred;
  const address = (file: string) => `${chatApiUrl}/runs/${run}/files/${file}`;
  const atWork = !failure && (status === "queued" || status === "running");
  const waits = !failure && status === "waiting";
  const asks = parts.some((each) => each.type === "request" && each.status === "pending");
  const isPaused = (atWork || waits) && progress.paused;
  const isHeld = waits && progress.awaits_connection;
  // A held call is tried again now and then, which must not clear a code that is being typed.
  const [wasHeld, setWasHeld] = useState(false);
  if (isHeld && !wasHeld) setWasHeld(true);
  const usesTool = parts.some((each) => each.type === "tool" && each.status === "running");
  // Once the turn cannot be followed, what was open may have ended either way.
  const shownParts = failure ? parts.flatMap(asLastKnown) : parts;
  const isEmpty = !reply && !parts.length && !progress.files.length;
  return (
    <article className="stack" aria-busy={atWork && !isPaused}>
      <Files files={turn.attachments} address={address} sent />
      <UserMessage text={turn.message} />
      {shownParts.map((part, at) => (
        <Part
          key={part.type === "request" ? part.id : at}
          part={part}
          goesOn={atWork || waits}
          onDecide={decide}
        />
      ))}
      {answer && <Markdown text={answer} />}
      <Files files={progress.files} address={address} />
      <Sources citations={progress.citations} address={address} />
      {wasHeld && (atWork || waits) && (
        <OwnConsent run={run}>
          {isHeld && (
            <p className="chat-note row muted">
              <Hourglass />
              <span className="grow">{messages.held}</span>
            </p>
          )}
        </OwnConsent>
      )}
      {isPaused && (
        <p className="chat-note row muted" role="status">
          <Hourglass />
          <span className="grow">{messages.paused}</span>
        </p>
      )}
      {(atWork || (waits && !asks && !isHeld)) && !isPaused && !answer && !usesTool && (
        <WorkingIndicator />
      )}
      {status === "cancelled" && <p className="muted">{messages.stopped}</p>}
      {status === "failed" && (
        <p className="callout bad">
          {progress.writes?.length ? messages.brokeOff : messages.failed}
        </p>
      )}
      <CompletedWrites writes={progress.writes} />
      {status === "succeeded" && isEmpty && <p className="muted">{messages.silent}</p>}
      {failure && (
        <p className="callout bad" role="alert">
          {messages.cutOff}
        </p>
      )}
      {reply && (
        <div className="chat-copy muted">
          <CopyButton text={reply} />
        </div>
      )}
    </article>
  );
}

function asLastKnown(part: Progress["parts"][number]): Progress["parts"] {
  if (part.type === "request" && part.status === "pending") return [];
  return [
    part.type === "tool" && part.status === "running" ? { ...part, status: "unknown" } : part,
  ];
}

type PartProps = {
  part: Progress["parts"][number];
  goesOn: boolean;
  onDecide: (id: string, decision: Decision) => Promise<unknown>;
};

function Part({ part, goesOn, onDecide }: PartProps) {
  const messages = useMessages();
  const { statuses } = useApprovalMessages();
  if (part.type === "post") {
    return part.role === "user" ? <UserMessage text={part.text} /> : <Markdown text={part.text} />;
  }
  if (part.type === "tool") {
    const status = part.status === "running" && !goesOn ? "failed" : part.status;
    return (
      <p className="chat-note row muted">
        {status === "running" ? <LoaderCircle className="spin" /> : <Wrench />}
        {messages.tool[status]} <code className="clip">{part.name}</code>
      </p>
    );
  }
  const isOpen = part.status === "pending";
  if (!part.yours) {
    return (
      <p className="chat-note row wrap muted">
        <Hourglass />
        {part.tool && <code className="clip">{part.tool}</code>}
        {isOpen ? messages.waits : statuses[part.status]}
      </p>
    );
  }
  if (part.kind !== "question") {
    return (
      <ApprovalCard
        request={{ ...part, effect: null }}
        onDecide={(decision) => onDecide(part.id, decision)}
      />
    );
  }
  const answer = (result: string) => onDecide(part.id, { decision: "answer", result });
  return (
    <>
      <Markdown text={part.message ?? ""} />
      {isOpen && <Choices choices={part.choices} onChoose={answer} />}
      {!isOpen && part.status !== "answered" && <p className="muted">{statuses[part.status]}</p>}
    </>
  );
}
