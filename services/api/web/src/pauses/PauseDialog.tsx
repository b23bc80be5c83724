/** The dialogs that pause and resume a workflow. */
import { useState } from "react";
import { toast } from "sonner";
import { api, read, type Schemas } from "../api/client";
import { queryClient } from "../api/queries";
import { Field } from "../ui/controls";
import { FormDialog } from "../ui/dialogs";
import { useMessages } from "./messages";
import { PauseDetails } from "./PauseDetails";

type Summary = Schemas["WorkflowSummary"];

type Props = {
  workflow: Pick<Summary, "name" | "version" | "changed" | "paused">;
  onChanged?: (workflow: Summary) => void;
  onClose: () => void;
};

/** Offers what applied when it opened, so that a colleague's move never turns it around. */
export function PauseDialog(props: Props) {
  const [resumes] = useState(Boolean(props.workflow.paused));
  return resumes ? <Resume {...props} /> : <Pause {...props} />;
}

async function show(answer: Summary, onChanged: Props["onChanged"]) {
  onChanged?.(answer);
  await queryClient.invalidateQueries({ predicate: (query) => query.meta?.live === true });
}

function Pause({ workflow: { name }, onChanged, onClose }: Props) {
  const messages = useMessages();
  async function pause({ reason }: Record<string, string>) {
    const request = { params: { path: { name } }, body: { reason } };
    await show(await read(api.POST("/api/v1/workflows/{name}/pause", request)), onChanged);
  }
  return (
    <FormDialog
      title={messages.pauseTitle(name)}
      action={messages.pause}
      onSubmit={pause}
      onClose={onClose}
    >
      <p>{messages.pauseHint}</p>
      <p className="muted">{messages.draftsRun}</p>
      <Field label={messages.reason} hint={messages.reasonHint}>
        <input name="reason" maxLength={500} autoComplete="off" />
      </Field>
    </FormDialog>
  );
}

function Resume({ workflow: { name, version, changed, paused }, onChanged, onClose }: Props) {
  const messages = useMessages();
  async function resume({ startOn }: Record<string, string>) {
    const request = { params: { path: { name } }, body: { latest: startOn !== "accepted" } };
    await show(await read(api.POST("/api/v1/workflows/{name}/resume", request)), onChanged);
    toast(messages.resumed(name));
  }
  return (
    <FormDialog
      title={messages.resumeTitle(name)}
      action={messages.resume}
      onSubmit={resume}
      onClose={onClose}
    >
      {paused && (
        <p className="callout">
          <PauseDetails pause={paused} />
        </p>
      )}
      <p>{messages.resumeHint}</p>
      {changed && <p className="callout warn">{messages.unpublished}</p>}
      {version !== null && version > 1 && (
        <Field label={messages.startOn}>
          <select name="startOn">
            <option value="latest">{messages.latest(version)}</option>
            <option value="accepted">{messages.accepted}</option>
          </select>
        </Field>
      )}
    </FormDialog>
  );
}
