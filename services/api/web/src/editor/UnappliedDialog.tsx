import { useState } from "react";
import { Button, CopyButton } from "../ui/controls";
import { Dialog } from "../ui/dialogs";
import { DiscardDialog } from "./DiscardDialog";
import { useDraft } from "./draft";
import { getOwn } from "./links";
import { useMessages } from "./messages";
import { dropUnapplied, type UnappliedText, useUnapplied } from "./unappliedText";
import { showNode, showYaml } from "./viewState";

/**
 * Lists the typed texts that are not in the draft. Each can be fixed in its field, or discarded.
 */
export function UnappliedDialog({ onClose }: { onClose: () => void }) {
  const messages = useMessages();
  const { texts } = useUnapplied();
  const nodes = useDraft((each) => each.nodes);
  const [yaml, askAbout] = useState<UnappliedText>();
  const go = ({ node }: UnappliedText) => {
    onClose();
    if (node === undefined) showYaml();
    else showNode(node);
  };
  const discard = (unapplied: UnappliedText) => {
    dropUnapplied(unapplied);
    if (texts.length === 1) onClose();
  };
  return (
    <Dialog title={messages.unapplied} onClose={onClose}>
      <p>{messages.unappliedHint}</p>
      {texts.map((each) => (
        <section key={JSON.stringify(each)} className="field">
          <h3>{each.node === undefined ? messages.yaml : `${each.node} · ${each.label}`}</h3>
          <p className="callout bad">{each.fault}</p>
          {each.node !== undefined && <pre className="value">{each.text}</pre>}
          <div className="actions">
            {(each.node === undefined || getOwn(nodes, each.node)) && (
              <Button onClick={() => go(each)}>{messages.show}</Button>
            )}
            <CopyButton text={each.text} />
            <Button onClick={() => (each.node === undefined ? askAbout(each) : discard(each))}>
              {messages.discard}
            </Button>
          </div>
        </section>
      ))}
      {yaml && (
        <DiscardDialog
          yaml={yaml}
          onDiscard={() => discard(yaml)}
          onClose={() => askAbout(undefined)}
        />
      )}
    </Dialog>
  );
}
