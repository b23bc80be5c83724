import { useState } from "react";
import { Button } from "./controls";
import { FormDialog } from "./dialogs";

type Props = {
  action: string;
  title: string;
  warning: string;
  disabled?: boolean;
  onConfirm: () => Promise<unknown>;
};

/** A button that takes someone's access away, once the person has read what follows. */
export function ConfirmButton({ action, title, warning, disabled, onConfirm }: Props) {
  const [asking, setAsking] = useState(false);
  return (
    <>
      <Button disabled={disabled} onClick={() => setAsking(true)}>
        {action}
      </Button>
      {asking && (
        <FormDialog
          title={title}
          action={action}
          danger
          onSubmit={onConfirm}
          onClose={() => setAsking(false)}
        >
          <p>{warning}</p>
        </FormDialog>
      )}
    </>
  );
}
