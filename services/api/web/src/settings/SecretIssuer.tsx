import { Plus } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";
import { toast } from "sonner";
import { Button, CopyButton } from "../ui/controls";
import { Dialog, FormDialog } from "../ui/dialogs";
import { useUnsaved } from "../ui/UnsavedGuard";
import { useMessages } from "./messages";

type Issued = {
  subject: string;
  secret: string;
  note?: ReactNode;
  /** Said in place of `once` if it has gone by another way too, and so need not be copied. */
  delivered?: string;
};

type Props = {
  hint: string;
  title: string;
  /** Said beside the secret. */
  once: string;
  onIssue: (given: Record<string, string>) => Promise<Issued>;
  children: ReactNode;
};

/**
 * Creates a key or a link that the server shows once, and keeps it on screen until it is copied.
 */
export function SecretIssuer({ hint, title, once, onIssue, children }: Props) {
  const messages = useMessages();
  const [asking, setAsking] = useState(false);
  const [shown, setShown] = useState<Issued>();
  const [uncopied, setUncopied] = useState<Issued[]>([]);
  const underWay = useRef(0);
  const wasDismissed = useRef(false);
  useUnsaved({
    isUnsaved: () => underWay.current > 0 || uncopied.length > 0,
    loss: uncopied.map((each) => messages.notCopied(each.subject)).join(" ") || undefined,
  });

  async function issue(given: Record<string, string>) {
    underWay.current += 1;
    wasDismissed.current = false;
    try {
      const issued = await onIssue(given);
      if (!issued.delivered) setUncopied((others) => [...others, issued]);
      setShown(issued);
    } catch (error) {
      // The form that would show this is gone.
      if (wasDismissed.current) toast.error((error as Error).message);
      throw error;
    } finally {
      underWay.current -= 1;
    }
  }
  function dismiss() {
    wasDismissed.current = true;
    setAsking(false);
  }
  const markCopied = () => setUncopied((all) => all.filter((each) => each !== shown));

  return (
    <>
      <div className="row wrap">
        <p className="grow muted">{hint}</p>
        <Button look="primary" icon={Plus} onClick={() => setAsking(true)}>
          {title}
        </Button>
      </div>
      {uncopied
        .filter((each) => each !== shown)
        .map((each) => (
          <div key={each.secret} className="callout warn row wrap" role="status">
            <span className="grow">{messages.notCopied(each.subject)}</span>
            <Button onClick={() => setShown(each)}>{messages.showAgain}</Button>
          </div>
        ))}
      {asking && (
        <FormDialog title={title} action={title} onSubmit={issue} onClose={dismiss}>
          {children}
        </FormDialog>
      )}
      {shown && !asking && (
        <Dialog title={title} onClose={() => setShown(undefined)}>
          {shown.note}
          <p>{shown.delivered ?? once}</p>
          <div className="row">
            <input
              readOnly
              aria-label={once}
              value={shown.secret}
              onFocus={(event) => event.target.select()}
              onCopy={markCopied}
            />
            <CopyButton text={shown.secret} onCopied={markCopied} />
          </div>
        </Dialog>
      )}
    </>
  );
}
