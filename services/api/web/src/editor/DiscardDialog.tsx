import { Dialog, Form } from "../ui/dialogs";
import { Diff } from "./Diff";
import type { Unapplied } from "./unapplied";
import { useWords } from "./words";

type Props = { yaml: Unapplied; onDiscard: () => void; onClose: () => void };

/** Shows what the YAML view would lose: all that was typed since the slip, which Undo never saw. */
export function DiscardDialog({ yaml, onDiscard, onClose }: Props) {
  const words = useWords();
  const discard = async () => {
    onClose();
    onDiscard();
  };
  return (
    <Dialog title={words.discardTitle} onClose={onClose} wide>
      <Form danger action={words.discard} onCancel={onClose} onSubmit={discard}>
        <p>{words.discardHint}</p>
        <Diff before={yaml.base} after={yaml.text} label={words.draftToText} />
      </Form>
    </Dialog>
  );
}
