import { useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { api, fileUrl, read } from "../../api/client";
import { followRun } from "../../api/events";
import { CompletedWrites } from "../../chat/CompletedWrites";
import { type FileRef, Files, Sources, UserMessage, WorkingIndicator } from "../../chat/thread";
import { useFormats } from "../../ui/messages";
import { Badge, ErrorMessage, type Tone } from "../../ui/states";
import { useDraft } from "../draft";
import { EntryView, Reply, RunErrorNote, WebhookResponse } from "./Entries";
import { useMessages } from "./messages";
import { type Entry, RunTranscript, type Trace } from "./runTranscript";

export type StartedRun = { run: string; said: string; files: FileRef[]; inChat: boolean };
type Props = StartedRun & { followed: boolean; isLatest: boolean; onOver: (run: string) => void };

const REDRAW_MS = 50;
const MAX_SHOWN = 200;
const TONES: Partial<Record<Trace["status"], Tone>> = {
  succeeded: "good",
  failed: "bad",
  waiting: "warn",
};

function hasEnded(status: Trace["status"]): boolean {
  return ["succeeded", "failed", "cancelled"].includes(status);
}

function useTrace({ run, followed, onOver }: Props) {
  const [trace, setTrace] = useState(() => new RunTranscript().trace());
  const [failure, setFailure] = useState<Error>();
  useEffect(() => {
    if (!followed) return;
    const [journal, leaving] = [new RunTranscript(), new AbortController()];
    let timer = 0;
    const redraw = () => {
      timer = 0;
      const now = journal.trace();
      setTrace(now);
      if (hasEnded(now.status)) onOver(run);
    };
    followRun(
      `/api/v1/runs/${run}/events`,
      (event) => {
        journal.read(event);
        timer ||= window.setTimeout(redraw, REDRAW_MS);
      },
      leaving.signal,
    ).catch((error) => {
      setFailure(error);
      onOver(run);
    });
    return () => {
      leaving.abort();
      clearTimeout(timer);
    };
  }, [run, followed, onOver]);
  return { ...trace, failure };
}

/** Shows one test run as it progresses. */
export function TestRun(props: Props) {
  const { run, inChat, isLatest } = props;
  const messages = useMessages();
  const formats = useFormats();
  const { entries, status, progress, failure } = useTrace(props);
  useEffect(() => {
    if (isLatest) useDraft.setState({ progress });
  }, [isLatest, progress]);
  const ended = hasEnded(status);
  const { data: result } = useQuery({
    queryKey: ["trial", run],
    enabled: ended,
    staleTime: Number.POSITIVE_INFINITY,
    queryFn: () => read(api.GET("/api/v1/runs/{run_id}", { params: { path: { run_id: run } } })),
  });
  // A request shows its own message.
  const asking = new Set(entries.map((each) => each.kind === "ask" && each.step));
  const shown = entries.filter(
    (each) => !(each.kind === "post" && each.post.role === "assistant" && asking.has(each.step)),
  );
  const told = new Set(entries.map(textOf));
  if (result?.response) told.add(result.response.body);
  const output = status === "succeeded" && result?.last_output;
  const { input_tokens = 0, output_tokens = 0, cost } = result?.usage ?? {};
  const spent = [
    input_tokens + output_tokens > 0 &&
      messages.tokens(formats.number(input_tokens + output_tokens)),
    cost === null ? messages.costUnknown : cost && formats.cost(cost),
  ];

  return (
    <article className="stack" aria-busy={status === "running"}>
      <UserMessage text={props.said} />
      <Files files={props.files} address={fileUrl} sent />
      {shown.length > MAX_SHOWN && (
        <small className="muted">{messages.hidden(shown.length - MAX_SHOWN)}</small>
      )}
      {shown.slice(-MAX_SHOWN).map((entry) => (
        <EntryView key={entry.key} entry={entry} run={run} ended={ended} inChat={inChat} />
      ))}
      {result?.response && <WebhookResponse response={result.response} />}
      {output && !told.has(output) && <Reply node={messages.output} text={output} />}
      {result?.error && status === "failed" && !told.has(result.error.message) && (
        <RunErrorNote error={result.error} />
      )}
      <CompletedWrites writes={result?.writes} />
      <Files files={result?.files} address={fileUrl} />
      <Sources citations={result?.citations} address={fileUrl} />
      {failure && <ErrorMessage error={failure} />}
      <footer className="row wrap muted">
        {status === "running" || status === "queued" ? (
          !failure && <WorkingIndicator />
        ) : (
          <Badge tone={TONES[status]}>{messages.statuses[status]}</Badge>
        )}
        <span className="grow">{spent.filter(Boolean).join(" · ")}</span>
        <a href={`/runs/${run}`} target="_blank" rel="noreferrer">
          {messages.open}
        </a>
      </footer>
    </article>
  );
}

function textOf(entry: Entry): string | undefined {
  if (entry.kind === "text") return entry.text;
  if (entry.kind === "post") return entry.post.text;
  return entry.kind === "error" ? entry.error.message : undefined;
}
