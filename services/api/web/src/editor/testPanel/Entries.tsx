import { Check, ChevronRight, LoaderCircle, Minus, X } from "lucide-react";
import { memo, useEffect, useState } from "react";
import { api, type Schemas } from "../../api/client";
import { queryClient } from "../../api/queries";
import { LiveApproval } from "../../approvals/LiveApproval";
import { Markdown } from "../../chat/Markdown";
import { Choices, UserMessage } from "../../chat/thread";
import { AwaitedConnection } from "../../connections/AwaitedConnection";
import { useMessages as usePauseMessages } from "../../pauses/messages";
import { Field } from "../../ui/controls";
import { Form } from "../../ui/dialogs";
import { useFormats } from "../../ui/messages";
import { Badge } from "../../ui/states";
import { Value } from "../../ui/Value";
import { useMessages } from "./messages";
import type { AwaitedCall, Entry } from "./runTranscript";
import { parseInput } from "./sampleInput";

type Props = { entry: Entry; run: string; ended: boolean; inChat: boolean };

export const EntryView = memo(function EntryView({ entry, run, ended, inChat }: Props) {
  switch (entry.kind) {
    case "text":
      return entry.text ? <Reply node={entry.node} text={entry.text} /> : null;
    case "post": {
      const { role, text } = entry.post;
      return role === "user" ? (
        <UserMessage text={text} />
      ) : (
        <Reply node={entry.node} text={text} />
      );
    }
    case "call":
      return <CallEntry call={entry.call} ended={ended} />;
    case "paused":
      return entry.open && <PausedChild />;
    case "error":
      return <RunErrorNote error={{ ...entry.error, node: entry.node }} again={entry.again} />;
    case "ask":
      if (entry.ask.connection) {
        const { connection, message } = entry.ask;
        return entry.open && <AwaitedConnection name={connection} reason={message} />;
      }
      if (entry.ask.approval)
        return <AwaitedCallEntry ask={entry.ask} open={entry.open} inChat={inChat} />;
      return entry.open ? <FunctionResult ask={entry.ask} run={entry.ask.run_id || run} /> : null;
  }
});

function PausedChild() {
  return <p className="callout warn">{usePauseMessages().runWaits.child}</p>;
}

export function Reply({ node, text }: { node: string; text: string }) {
  return (
    <div>
      <small className="muted">{node}</small>
      {/^\s*(\{|\[\s*[[{"\d])/.test(text) ? (
        <Value value={text} label={node} />
      ) : (
        <Markdown text={text} />
      )}
    </div>
  );
}

/** Shows what a webhook's caller would have got. */
export function WebhookResponse({ response }: { response: Schemas["WebhookResponse"] }) {
  const messages = useMessages();
  const { status, headers, body, file } = response;
  return (
    <section className="field" aria-label={messages.response}>
      <div className="row">
        <small className="muted">{messages.response}</small>
        <Badge tone={status < 400 ? "good" : "bad"}>{`HTTP ${status}`}</Badge>
      </div>
      <Value
        label={messages.response}
        value={[
          ...Object.entries(headers).map((pair) => pair.join(": ")),
          "",
          file?.name ?? body,
        ].join("\n")}
      />
    </section>
  );
}

export function RunErrorNote({ error, again }: { error: Schemas["RunError"]; again?: boolean }) {
  const messages = useMessages();
  return (
    <p className={`callout ${again ? "warn" : "bad"}`}>
      {error.node && <strong>{error.node}: </strong>}
      {error.message} <code>({error.code})</code> {again && messages.again}
    </p>
  );
}

function CallEntry({ call, ended }: { call: Schemas["CallView"]; ended: boolean }) {
  const messages = useMessages();
  const formats = useFormats();
  const [open, setOpen] = useState(call.kind === "tool");
  const { ended_at, started_at, error, output } = call;
  const Sign = error ? X : ended_at ? Check : ended ? Minus : LoaderCircle;
  const look = error ? "bad" : ended_at ? "good" : ended ? "muted" : "spin";
  return (
    <details className="trial-call" open={open} onToggle={(e) => setOpen(e.currentTarget.open)}>
      <summary className="row">
        <ChevronRight />
        <code className="grow clip">{call.name}</code>
        <small className="muted">
          {ended_at && formats.duration((Date.parse(ended_at) - Date.parse(started_at)) / 1000)}
        </small>
        <Sign className={look} />
      </summary>
      {open && (
        <div className="stack">
          <small className="muted">{messages.arguments}</small>
          <Value value={call.input ?? {}} label={messages.arguments} />
          {output && <small className="muted">{messages.result}</small>}
          {output && <Value value={output.parsed ?? output.raw} label={messages.result} />}
          {error && <RunErrorNote error={{ ...error, node: null }} />}
        </div>
      )}
    </details>
  );
}

function AwaitedCallEntry({
  ask,
  open,
  inChat,
}: {
  ask: AwaitedCall;
  open: boolean;
  inChat: boolean;
}) {
  const id = ask.approval as string;
  useEffect(() => {
    // It may have been decided elsewhere.
    if (!open) queryClient.invalidateQueries({ queryKey: ["approvals"] });
  }, [open]);
  const answer = (result: string) =>
    api.POST("/api/v1/approvals/{approval}", {
      params: { path: { approval: id } },
      body: { decision: "answer", result },
    });
  if (ask.kind !== "question" || !inChat) return <LiveApproval id={id} />;
  return (
    <>
      <Reply node={ask.step} text={ask.message ?? ""} />
      {open && <Choices choices={ask.choices} onChoose={answer} />}
    </>
  );
}

function FunctionResult({ ask, run }: { ask: AwaitedCall; run: string }) {
  const messages = useMessages();
  const give = async ({ result = "" }: Record<string, string>) => {
    await api.POST("/api/v1/runs/{run_id}/calls/{call}", {
      params: { path: { run_id: run, call: ask.call } },
      body: { result: parseInput(result, messages.notJson) },
    });
  };
  return (
    <div className="card">
      <Form action={messages.give} onSubmit={give}>
        <Field label={`${messages.result} (${ask.tool})`} hint={messages.functionHint}>
          <textarea name="result" rows={3} spellCheck={false} />
        </Field>
      </Form>
    </div>
  );
}
