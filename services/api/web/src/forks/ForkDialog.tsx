import "./forks.css";
import { useQuery } from "@tanstack/react-query";
import { useId, useState } from "react";
import { useNavigate } from "react-router";
import { api, read, type Schemas } from "../api/client";
import { CodeEditor } from "../ui/CodeEditor";
import { FormDialog } from "../ui/dialogs";
import { ErrorMessage, Loading } from "../ui/states";
import { useUnsaved } from "../ui/UnsavedGuard";
import { exactJson } from "../ui/Value";
import { ForkPreview } from "./ForkPreview";
import { useMessages } from "./messages";
import { stateEdits } from "./state";

export type ForkProps = {
  run: string;
  step: Schemas["StepView"];
  onDraft?: boolean;
  onClose: () => void;
};

function usePreview(run: string, body: Schemas["NewFork"]) {
  const params = { path: { run_id: run } };
  return useQuery({
    queryKey: ["fork-preview", run, body],
    queryFn: () => read(api.POST("/api/v1/runs/{run_id}/fork/preview", { params, body })),
    gcTime: 0,
  });
}

export default function ForkDialog({ run, step, onDraft = false, onClose }: ForkProps) {
  const messages = useMessages();
  const navigate = useNavigate();
  const hint = useId();
  const [draft, setDraft] = useState(onDraft);
  const [everyStep, setEveryStep] = useState(false);
  const [typed, setTyped] = useState<string>();
  const body = { from_node: everyStep ? step.node : step.id, draft };
  const preview = usePreview(run, body);
  const found = usePreview(run, { from_node: step.id, draft: false }).data?.state;
  const state = found && typed !== undefined ? stateEdits(typed, found) : {};

  useUnsaved({ isUnsaved: () => !state || Object.keys(state).length > 0 });

  async function start() {
    const params = { path: { run_id: run } };
    const fork = await read(
      api.POST("/api/v1/runs/{run_id}/fork", { params, body: { ...body, state } }),
    );
    await navigate(`/runs/${fork.id}`, { state: { mayLeave: true } });
  }

  return (
    <FormDialog
      wide
      title={messages.title(body.from_node)}
      action={messages.start}
      disabled={!(preview.isSuccess && state)}
      onSubmit={start}
      onClose={onClose}
    >
      <p className="muted">{messages.hint}</p>
      <label className="row">
        <input type="checkbox" checked={draft} onChange={() => setDraft(!draft)} />
        {messages.draft}
      </label>
      {step.parent && (
        <label className="row">
          <input type="checkbox" checked={everyStep} onChange={() => setEveryStep(!everyStep)} />
          {messages.everyStep(step.node)}
        </label>
      )}
      {found && (
        <div className="field fork-state">
          <h3>{messages.state}</h3>
          <CodeEditor
            language="json"
            label={messages.state}
            value={typed ?? exactJson(found)}
            onChange={setTyped}
            invalid={!state}
            describedBy={hint}
          />
          <small id={hint}>{state ? messages.stateHint : messages.badState}</small>
        </div>
      )}
      {preview.isPending && <Loading />}
      {preview.isError && <ErrorMessage error={preview.error} onRetry={() => preview.refetch()} />}
      {preview.isSuccess && <ForkPreview of={preview.data} />}
    </FormDialog>
  );
}
