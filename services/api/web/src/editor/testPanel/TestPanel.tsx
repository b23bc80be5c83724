import "./testPanel.css";
import { useMutation } from "@tanstack/react-query";
import { FlaskConical, RotateCcw, Square, Zap } from "lucide-react";
import { useCallback, useEffect, useRef, useState } from "react";
import { api, Problem, read } from "../../api/client";
import { randomId } from "../../api/idempotency";
import { Composer, type Message, upload } from "../../chat/Composer";
import { type FileRef, Thread } from "../../chat/thread";
import { Button, Field, IconButton } from "../../ui/controls";
import { Form } from "../../ui/dialogs";
import { EmptyState } from "../../ui/states";
import { flushSaveStrictly } from "../autosave";
import { isChannel, useCatalog } from "../catalog";
import { useDraft } from "../draft";
import { getOwn } from "../links";
import { useConversation } from "./conversation";
import { sampleFailure } from "./failedRun";
import { useMessages } from "./messages";
import { blankAnswers, parseInput, sampleOf } from "./sampleInput";
import { TestRun } from "./TestRun";

/**
 * Limits the runs that are streamed at once. A browser keeps six connections to a host, and each
 * run that is followed holds one.
 */
const MAX_STREAMED_RUNS = 3;
const UPLOADS = "/api/v1/files";

export function TestPanel() {
  const name = useDraft((each) => each.name);
  return <Panel key={name} name={name} />;
}

function Panel({ name }: { name: string }) {
  const messages = useMessages();
  const catalog = useCatalog().data;
  const nodes = useDraft((each) => each.nodes);
  const [chosen, choose] = useState("");
  const [{ id: conversation, trials, samples }, setConversation] = useConversation(name);
  const [over, setOver] = useState<string[]>([]);
  const picker = useRef<HTMLInputElement>(null);

  const triggers = Object.keys(nodes).filter(
    (id) => catalog?.[nodes[id]?.type ?? ""]?.kind === "trigger",
  );
  const trigger = triggers.includes(chosen) ? chosen : triggers[0];
  const node = trigger === undefined ? undefined : nodes[trigger];
  const inChat = node?.type === "chat_trigger" || isChannel(catalog?.[node?.type ?? ""]);
  const going = trials.map((each) => each.run).filter((run) => !over.includes(run));

  const onOver = useCallback((run: string) => setOver((known) => [...known, run]), []);
  useEffect(() => () => useDraft.setState({ progress: {} }), []);

  async function start(input: unknown, said: string, key?: string, files: FileRef[] = []) {
    await flushSaveStrictly();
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
    setConversation((known) =>
      known.trials.some((each) => each.run === run)
        ? known
        : { ...known, trials: [...known.trials, { run, said, files, inChat }] },
    );
  }
  const say = ({ text, key, files }: Message) => start(text, text, key, files);
  async function fire({ sample = "" }: Record<string, string>) {
    const input = parseInput(sample, messages.notJson);
    const files: FileRef[] = [];
    for (const file of Array.from(picker.current?.files ?? [])) {
      files.push(await upload(UPLOADS, file));
    }
    await start(input, "", undefined, files);
  }

  async function stop() {
    for (const run_id of going.toReversed()) {
      await api
        .POST("/api/v1/runs/{run_id}/cancel", { params: { path: { run_id } } })
        .catch((error) => {
          if (!(error instanceof Problem && ["conflict", "not_found"].includes(error.code)))
            throw error;
        });
    }
  }
  const halt = useMutation({ mutationFn: stop });
  const clear = useMutation({
    async mutationFn() {
      await stop();
      setOver([]);
      setConversation((known) => ({ ...known, id: randomId(), trials: [] }));
      useDraft.setState({ progress: {} });
    },
  });

  if (!node || trigger === undefined) {
    return catalog ? (
      <EmptyState icon={Zap} title={messages.noTrigger} hint={messages.noTriggerHint} />
    ) : null;
  }
  const payload = node.type === "form_trigger" ? blankAnswers(node.fields) : node.payload;
  const usual = node.type === "run_failed" ? sampleFailure(node.workflows) : (payload ?? {});
  const sample = node.input_schema ? sampleOf(node.input_schema) : usual;
  const typed = getOwn(samples, trigger) ?? JSON.stringify(sample, null, 2);
  const type = (text: string) =>
    setConversation((known) => ({ ...known, samples: { ...known.samples, [trigger]: text } }));
  return (
    <section className="trial" aria-label={messages.title}>
      <header className="row">
        <Zap className="muted" />
        {triggers.length > 1 ? (
          <select
            aria-label={messages.trigger}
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
          label={messages.clear}
          icon={RotateCcw}
          disabled={!trials.length}
          busy={clear.isPending}
          onClick={() => clear.mutate()}
        />
      </header>
      <Thread pin={trials.length}>
        {trials.length === 0 && (
          <EmptyState
            icon={FlaskConical}
            title={messages.title}
            hint={inChat ? messages.chatHint : messages.eventHint}
          />
        )}
        {trials.map((each) => (
          <TestRun
            key={each.run}
            {...each}
            followed={going.slice(-MAX_STREAMED_RUNS).includes(each.run)}
            isLatest={each === trials.at(-1)}
            onOver={onOver}
          />
        ))}
      </Thread>
      {inChat ? (
        <Composer uploads={UPLOADS} onSend={say} onStop={going.length ? stop : undefined} />
      ) : (
        <div className="trial-sample">
          <Form key={trigger} action={messages.run} onSubmit={fire}>
            <Field label={messages.sample} hint={messages.sampleHint}>
              <textarea
                name="sample"
                rows={5}
                spellCheck={false}
                value={typed}
                onChange={(event) => type(event.target.value)}
              />
            </Field>
            <Field label={messages.files} hint={messages.filesHint}>
              <input ref={picker} type="file" multiple />
            </Field>
          </Form>
          {going.length > 0 && (
            <Button icon={Square} busy={halt.isPending} onClick={() => halt.mutate()}>
              {messages.stop}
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
