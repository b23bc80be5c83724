import { Field } from "../../ui/controls";
import { FormDialog } from "../../ui/dialogs";
import { rewrite, useDraft } from "../draft";
import { own, rename } from "../links";
import { followRename } from "../unapplied";
import { showNode } from "../view";
import { useWords } from "../words";

export function RenameDialog({ id, onClose }: { id: string; onClose: () => void }) {
  const words = useWords();
  const submit = async (fields: Record<string, string>) => {
    const to = fields.id?.trim() ?? "";
    if (!/^[^\p{Cc}"\\]{1,100}$/u.test(to)) throw new Error(words.idSigns);
    if (to !== id && own(useDraft.getState().nodes, to)) throw new Error(words.idTaken);
    if (to !== id) rewrite((document) => rename(document, id, to));
    followRename(id, to);
    showNode(to);
  };
  return (
    <FormDialog title={words.rename} action={words.rename} onClose={onClose} onSubmit={submit}>
      <Field label={words.id} hint={words.idHint}>
        <input name="id" defaultValue={id} required maxLength={100} autoComplete="off" />
      </Field>
    </FormDialog>
  );
}
