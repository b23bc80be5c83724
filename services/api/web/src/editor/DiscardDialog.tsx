import { Dialog, Form } from "../ui/dialogs";
import { Diff } from "./Diff";
import { useMessages } from "./messages";
import type { UnappliedText } from "./unappliedText";

type Props = { yaml: UnappliedText; onDiscard: () => void; onClose: () => void };

/**
 * Shows what the YAML view would lose: all that was typed since the syntax error, which Undo never
 * saw.
 */
export function DiscardDialog({ yaml, onDiscard, onClose }: Props) {
  const messages = useMessages();
  const discard = async () => {
    onClose();
    onDiscard();
  };
  return (
    <Dialog title={messages.discardTitle} onClose={onClose} wide>
      <Form danger action={messages.discard} onCancel={onClose} onSubmit={discard}>
        <p>{messages.discardHint}</p>
        <Diff before={yaml.base} after={yaml.text} label={messages.draftToText} />
      </Form>
    </Dialog>
  );
}
