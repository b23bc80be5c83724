import { Trash2 } from "lucide-react";
import { useState } from "react";
import { IconButton } from "./controls";
import { FormDialog } from "./dialogs";
import { useCommonWords } from "./words";

type Props = { name: string; warning: string; onRemove: () => Promise<unknown> };

/** A button that deletes, once the person has confirmed. */
export function Removal({ name, warning, onRemove }: Props) {
  const words = useCommonWords();
  const [asking, setAsking] = useState(false);
  const title = `${words.delete} ${name}`;
  return (
    <>
      <IconButton label={title} icon={Trash2} onClick={() => setAsking(true)} />
      {asking && (
        <FormDialog
          title={title}
          action={words.delete}
          danger
          onSubmit={onRemove}
          onClose={() => setAsking(false)}
        >
          <p>{warning}</p>
        </FormDialog>
      )}
    </>
  );
}
