import { Trash2 } from "lucide-react";
import { useState } from "react";
import { IconButton } from "./controls";
import { Dependents, type Subject, useDependents } from "./Dependents";
import { FormDialog } from "./dialogs";
import { useCommonWords } from "./words";

type Props = {
  name: string;
  /** Given for what workflows can depend on. */
  kind?: Subject["kind"];
  warning: string;
  onRemove: () => Promise<unknown>;
};

/** A button that deletes, once the person has confirmed. */
export function Removal(props: Props) {
  const words = useCommonWords();
  const [asking, setAsking] = useState(false);
  const title = `${words.delete} ${props.name}`;
  return (
    <>
      <IconButton label={title} icon={Trash2} onClick={() => setAsking(true)} />
      {asking && <RemovalDialog {...props} title={title} onClose={() => setAsking(false)} />}
    </>
  );
}

/** Asks for the confirmation, which waits until the person can see what would be affected. */
export function RemovalDialog(props: Props & { title: string; onClose: () => void }) {
  const { name, kind, warning, title, onRemove, onClose } = props;
  const words = useCommonWords();
  const dependents = useDependents(kind && { kind, name });
  return (
    <FormDialog
      title={title}
      action={words.delete}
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
