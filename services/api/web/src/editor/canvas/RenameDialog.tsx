import { Field } from "../../ui/controls";
import { FormDialog } from "../../ui/dialogs";
import { rewrite, useDraft } from "../draft";
import { getOwn, renameNode } from "../links";
import { useMessages } from "../messages";
import { followRename } from "../unappliedText";
import { showNode } from "../viewState";

export function RenameDialog({ id, onClose }: { id: string; onClose: () => void }) {
  const messages = useMessages();
  const submit = async (fields: Record<string, string>) => {
    const to = fields.id?.trim() ?? "";
    if (!/^[^\p{Cc}"\\]{1,100}$/u.test(to)) throw new Error(messages.idSigns);
    if (to !== id && getOwn(useDraft.getState().nodes, to)) throw new Error(messages.idTaken);
    if (to !== id) rewrite((document) => renameNode(document, id, to));
    followRename(id, to);
    showNode(to);
  };
  return (
    <FormDialog
      title={messages.rename}
      action={messages.rename}
      onClose={onClose}
      onSubmit={submit}
    >
      <Field label={messages.id} hint={messages.idHint}>
        <input name="id" defaultValue={id} required maxLength={100} autoComplete="off" />
      </Field>
    </FormDialog>
  );
}
