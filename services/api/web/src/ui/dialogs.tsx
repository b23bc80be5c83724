import { useMutation } from "@tanstack/react-query";
import { X } from "lucide-react";
import { Dialog as Base } from "radix-ui";
import { type ReactNode, useRef, useState } from "react";
import { Button, IconButton } from "./controls";
import { useCommonMessages } from "./messages";
import { ErrorMessage } from "./states";

type DialogProps = { title: string; onClose: () => void; wide?: boolean; children: ReactNode };

/** A modal dialog, open for as long as it is rendered. */
export function Dialog({ title, onClose, wide, children }: DialogProps) {
  const messages = useCommonMessages();
  const typedForm = useRef<HTMLFormElement>(null);
  const [isWarned, setWarned] = useState(false);
  return (
    <Base.Root open onOpenChange={onClose}>
      <Base.Portal>
        <Base.Overlay className="overlay">
          <Base.Content
            className={`card dialog stack${wide ? " wide" : ""}`}
            aria-describedby={undefined}
            // A stray click must not throw away what was typed, or a secret that is shown once.
            onInteractOutside={(event) => event.preventDefault()}
            onInput={({ target }) => {
              typedForm.current = (target as Element).closest("form");
              setWarned(false);
            }}
            onSubmitCapture={() => {
              typedForm.current = null;
              setWarned(false);
            }}
            // Nor must an Escape that was meant for a list of suggestions.
            onEscapeKeyDown={(event) => {
              if (isWarned || !typedForm.current?.isConnected) return;
              event.preventDefault();
              setWarned(true);
            }}
          >
            {children}
            {isWarned && (
              <p role="status" className="callout">
                {messages.escapeAgain}
              </p>
            )}
            {/* Last, so that the first field gets the focus. */}
            <div className="row" style={{ order: -1 }}>
              <Base.Title className="grow">{title}</Base.Title>
              <IconButton label={messages.close} icon={X} onClick={onClose} />
            </div>
          </Base.Content>
        </Base.Overlay>
      </Base.Portal>
    </Base.Root>
  );
}

type FormProps = {
  action: string;
  danger?: boolean;
  disabled?: boolean;
  onSubmit: (fields: Record<string, string>) => Promise<unknown>;
  onCancel?: () => void;
  children: ReactNode;
};

/** A form that shows the server's refusal in place, and keeps what was typed. */
export function Form({ action, danger, disabled, onSubmit, onCancel, children }: FormProps) {
  const messages = useCommonMessages();
  // `isPending` follows a render later, by when a second Enter has come.
  const isBusy = useRef(false);
  const submit = useMutation({
    mutationFn: onSubmit,
    meta: { showsFailure: true },
    onSettled() {
      isBusy.current = false;
    },
  });
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        // React passes a nested dialog's submit up through its portal.
        event.stopPropagation();
        if (isBusy.current) return;
        isBusy.current = true;
        const fields = [...new FormData(event.currentTarget)];
        submit.mutate(Object.fromEntries(fields.map(([name, value]) => [name, String(value)])));
      }}
    >
      {children}
      {submit.error && <ErrorMessage error={submit.error} />}
      <div className="actions">
        {onCancel && <Button onClick={onCancel}>{messages.cancel}</Button>}
        <Button
          type="submit"
          look={danger ? "danger" : "primary"}
          busy={submit.isPending}
          disabled={disabled}
        >
          {action}
        </Button>
      </div>
    </form>
  );
}

/**
 * A form in a dialog, which closes once `onSubmit` succeeds. With only text in it, it asks for a
 * confirmation.
 */
export function FormDialog({ title, onClose, wide, ...form }: DialogProps & FormProps) {
  return (
    <Dialog title={title} onClose={onClose} wide={wide}>
      <Form {...form} onCancel={onClose} onSubmit={(given) => form.onSubmit(given).then(onClose)} />
    </Dialog>
  );
}
