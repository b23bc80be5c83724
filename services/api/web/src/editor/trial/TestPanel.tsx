import "./trial.css";
import { useMutation } from "@tanstack/react-query";
import { FlaskConical, RotateCcw, Square, Zap } from "lucide-react";
import { useCallback, useEffect, useState } from "react";
import { api, Problem, read } from "../../api/client";
import { randomId } from "../../api/idempotency";
import { Composer, type Message } from "../../chat/Composer";
import { type FileRef, Thread } from "../../chat/pieces";
import { Button, Field, IconButton } from "../../ui/controls";
import { Form } from "../../ui/dialogs";
import { Empty } from "../../ui/states";
import { useCatalog } from "../blocks";
import { useDraft } from "../draft";
import type { Trace } from "./journal";
import { sampleOf, typedInput } from "./sample";
import { hasEnded, type Started, Trial } from "./Trial";
import { useWords } from "./words";

/** A browser keeps six connections to a host, and each run that is followed holds one. */
const MOST_FOLLOWED = 3;

export function TestPanel({ saved }: { saved: () => Promise<void> }) {
  const name = useDraft((each) => each.name);
  return <Panel key={name} name={name} saved={saved} />;
}

function Panel({ name, saved }: { name: string; saved: () => Promise<void> }) {
  const words = useWords();
  const catalog = useCatalog().data;
  const nodes = useDraft((each) => each.nodes);
  const [chosen, choose] = useState("");
  const [conversation, setConversation] = useState(randomId);
  const [trials, setTrials] = useState<Started[]>([]);
  const [over, setOver] = useState<string[]>([]);

  const triggers = Object.keys(nodes).filter(
    (id) => catalog?.[nodes[id]?.type ?? ""]?.kind === "trigger",
  );
  const trigger = triggers.includes(chosen) ? chosen : triggers[0];
  const node = trigger === undefined ? undefined : nodes[trigger];
  const inChat = node?.type === "chat_trigger";
  const going = trials.map((each) => each.run).filter((run) => !over.includes(run));

  const onTrace = useCallback((run: string, { progress, status }: Trace) => {
    useDraft.setState({ progress });
    if (hasEnded(status)) setOver((known) => [...known, run]);
  }, []);
  useEffect(() => () => useDraft.setState({ progress: {} }), []);

  async function start(input: unknown, said: string, key?: string, files: FileRef[] = []) {
    await saved();
    const body = {
      input,
      draft: true,
      trigger,
      conversation: inChat ? `test-${conversation}` : undefined,
      attachments: files.map((each) => each.file),
    };
    const { id: run } = await read(
      api.POST("/api/v1/workflows/{name}/runs", {
        params: { path: { name }, header: { "idempotency-key": key } },
        body,
      }),
    ).catch(showFindings);
    // The answer to a question goes on with the run that asked it.
    setTrials((known) =>
      known.some((each) => each.run === run) ? known : [...known, { run, said, files, inChat }],
    );
  }
  const say = ({ text, key, files }: Message) => start(text, text, key, files);
  const fire = async ({ sample = "" }: Record<string, string>) =>
    start(typedInput(sample, words.notJson), "");

  async function stop() {
    for (const run_id of going.toReversed()) {
      await api
        .POST("/api/v1/runs/{run_id}/cancel", { params: { path: { run_id } } })
        .catch((error) => {
          if (!(error instanceof Problem && error.code === "conflict")) throw error;
        });
    }
  }
  const halt = useMutation({ mutationFn: stop });
  const clear = useMutation({
    async mutationFn() {
      await stop();
      setTrials([]);
      setOver([]);
      setConversation(randomId());
      useDraft.setState({ progress: {} });
    },
  });

  if (!node) {
    return catalog ? <Empty icon={Zap} title={words.noTrigger} hint={words.noTriggerHint} /> : null;
  }
  const sample = node.input_schema ? sampleOf(node.input_schema) : (node.payload ?? {});
  const suggested = JSON.stringify(sample, null, 2);
  return (
    <section className="trial" aria-label={words.title}>
      <header className="row">
        <Zap className="muted" />
        {triggers.length > 1 ? (
          <select
            aria-label={words.trigger}
            value={trigger}
            onChange={(event) => choose(event.target.value)}
          >
            {triggers.map((id) => (
              <option key={id}>{id}</option>
            ))}
          </select>
        ) : (
          <span className="grow clip muted">{trigger}</span>
        )}
        <IconButton
          label={words.clear}
          icon={RotateCcw}
          disabled={!trials.length}
          busy={clear.isPending}
          onClick={() => clear.mutate()}
        />
      </header>
      <Thread pin={trials.length}>
        {trials.length === 0 && (
          <Empty
            icon={FlaskConical}
            title={words.title}
            hint={inChat ? words.chatHint : words.eventHint}
          />
        )}
        {trials.map((each) => (
          <Trial
            key={each.run}
            {...each}
            followed={going.slice(-MOST_FOLLOWED).includes(each.run)}
            onTrace={onTrace}
          />
        ))}
      </Thread>
      {inChat ? (
        <Composer uploads="/api/v1/files" onSend={say} onStop={going.length ? stop : undefined} />
      ) : (
        <div className="trial-sample">
          <Form key={`${trigger}/${suggested}`} action={words.run} onSubmit={fire}>
            <Field label={words.sample} hint={words.sampleHint}>
              <textarea name="sample" rows={5} spellCheck={false} defaultValue={suggested} />
            </Field>
          </Form>
          {going.length > 0 && (
            <Button icon={Square} busy={halt.isPending} onClick={() => halt.mutate()}>
              {words.stop}
            </Button>
          )}
        </div>
      )}
    </section>
  );
}

function showFindings(error: Error): never {
  if (error instanceof Problem && error.findings.length) {
    useDraft.setState({ errors: error.findings });
  }
  throw error;
}
