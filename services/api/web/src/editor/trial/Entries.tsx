import { Check, ChevronRight, LoaderCircle, Minus, X } from "lucide-react";
import { memo, useEffect, useState } from "react";
import { api, type Schemas } from "../../api/client";
import { queries } from "../../api/queries";
import { Request } from "../../approvals/Request";
import { Markdown } from "../../chat/Markdown";
import { Choices, Said } from "../../chat/pieces";
import { Field } from "../../ui/controls";
import { Form } from "../../ui/dialogs";
import { Badge } from "../../ui/states";
import { Value } from "../../ui/Value";
import { useFormats } from "../../ui/words";
import type { Awaited, Entry } from "./journal";
import { typedInput } from "./sample";
import { useWords } from "./words";

type Props = { entry: Entry; run: string; ended: boolean; inChat: boolean };

export const EntryView = memo(function EntryView({ entry, run, ended, inChat }: Props) {
  switch (entry.kind) {
    case "text":
      return entry.text ? <Reply node={entry.node} text={entry.text} /> : null;
    case "post": {
      const { role, text } = entry.post;
      return role === "user" ? <Said text={text} /> : <Reply node={entry.node} text={text} />;
    }
    case "call":
      return <Call call={entry.call} ended={ended} />;
    case "error":
      return <Trouble error={{ ...entry.error, node: entry.node }} again={entry.again} />;
    case "ask":
      if (entry.ask.approval) return <Asked ask={entry.ask} open={entry.open} inChat={inChat} />;
      return entry.open ? <FunctionResult ask={entry.ask} run={entry.ask.run_id || run} /> : null;
  }
});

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

/** What a webhook's caller would have got. */
export function Responded({ response }: { response: Schemas["WebhookResponse"] }) {
  const words = useWords();
  const { status, headers, body, file } = response;
  return (
    <section className="field" aria-label={words.response}>
      <div className="row">
        <small className="muted">{words.response}</small>
        <Badge tone={status < 400 ? "good" : "bad"}>{`HTTP ${status}`}</Badge>
      </div>
      <Value
        label={words.response}
        value={[
          ...Object.entries(headers).map((pair) => pair.join(": ")),
          "",
          file?.name ?? body,
        ].join("\n")}
      />
    </section>
  );
}

export function Trouble({ error, again }: { error: Schemas["RunError"]; again?: boolean }) {
  const words = useWords();
  return (
    <p className={`callout ${again ? "warn" : "bad"}`}>
      {error.node && <strong>{error.node}: </strong>}
      {error.message} <code>({error.code})</code> {again && words.again}
    </p>
  );
}

function Call({ call, ended }: { call: Schemas["CallView"]; ended: boolean }) {
  const words = useWords();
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
          <small className="muted">{words.arguments}</small>
          <Value value={call.input ?? {}} label={words.arguments} />
          {output && <small className="muted">{words.result}</small>}
          {output && <Value value={output.parsed ?? output.raw} label={words.result} />}
          {error && <Trouble error={{ ...error, node: null }} />}
        </div>
      )}
    </details>
  );
}

function Asked({ ask, open, inChat }: { ask: Awaited; open: boolean; inChat: boolean }) {
  const id = ask.approval as string;
  useEffect(() => {
    // It may have been decided elsewhere.
    if (!open) queries.invalidateQueries({ queryKey: ["approvals"] });
  }, [open]);
  const answer = (result: string) =>
    api.POST("/api/v1/approvals/{approval}", {
      params: { path: { approval: id } },
      body: { decision: "answer", result },
    });
  if (ask.kind !== "question" || !inChat) return <Request id={id} />;
  return (
    <>
      <Reply node={ask.step} text={ask.message ?? ""} />
      {open && <Choices choices={ask.choices} onChoose={answer} />}
    </>
  );
}

function FunctionResult({ ask, run }: { ask: Awaited; run: string }) {
  const words = useWords();
  const give = async ({ result = "" }: Record<string, string>) => {
    await api.POST("/api/v1/runs/{run_id}/calls/{call}", {
      params: { path: { run_id: run, call: ask.call } },
      body: { result: typedInput(result, words.notJson) },
    });
  };
  return (
    <div className="card">
      <Form action={words.give} onSubmit={give}>
        <Field label={`${words.result} (${ask.tool})`} hint={words.functionHint}>
          <textarea name="result" rows={3} spellCheck={false} />
        </Field>
      </Form>
    </div>
  );
}
