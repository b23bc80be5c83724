import { Trash2 } from "lucide-react";
import { useState } from "react";
import { IconButton } from "./controls";
import { Dependents, type Subject, useDependents } from "./Dependents";
import { FormDialog } from "./dialogs";
import { useCommonMessages } from "./messages";

type Props = {
  name: string;
  /** Given for what workflows can depend on. */
  kind?: Subject["kind"];
  warning: string;
  onRemove: () => Promise<unknown>;
};

/** A button that deletes, once the person has confirmed. */
export function DeleteButton(props: Props) {
  const messages = useCommonMessages();
  const [asking, setAsking] = useState(false);
  const title = `${messages.delete} ${props.name}`;
  return (
    <>
      <IconButton label={title} icon={Trash2} onClick={() => setAsking(true)} />
      {asking && <DeleteDialog {...props} title={title} onClose={() => setAsking(false)} />}
    </>
  );
}

/** Asks to confirm a deletion, once the person can see what it would affect. */
export function DeleteDialog(props: Props & { title: string; onClose: () => void }) {
  const { name, kind, warning, title, onRemove, onClose } = props;
  const messages = useCommonMessages();
  const dependents = useDependents(kind && { kind, name });
  return (
    <FormDialog
      title={title}
      action={messages.delete}
      danger
      disabled={dependents.isLoading}
      onSubmit={onRemove}
      onClose={onClose}
    >
      <p>{warning}</p>
      {kind && <Dependents kind={kind} query={dependents} />}
    </FormDialog>
  );
}
