import { useState } from "react";
import { Button, CopyButton } from "../ui/controls";
import { Dialog } from "../ui/dialogs";
import { DiscardDialog } from "./DiscardDialog";
import { useDraft } from "./draft";
import { own } from "./links";
import { release, type Unapplied, useUnapplied } from "./unapplied";
import { showNode, showYaml } from "./view";
import { useWords } from "./words";

/** Lists the texts that are not in the draft. Each can be mended in its field, or discarded. */
export function UnappliedDialog({ onClose }: { onClose: () => void }) {
  const words = useWords();
  const { texts } = useUnapplied();
  const nodes = useDraft((each) => each.nodes);
  const [yaml, askAbout] = useState<Unapplied>();
  const go = ({ node }: Unapplied) => {
    onClose();
    if (node === undefined) showYaml();
    else showNode(node);
  };
  const discard = (unapplied: Unapplied) => {
    release(unapplied);
    if (texts.length === 1) onClose();
  };
  return (
    <Dialog title={words.unapplied} onClose={onClose}>
      <p>{words.unappliedHint}</p>
      {texts.map((each) => (
        <section key={JSON.stringify(each)} className="field">
          <h3>{each.node === undefined ? words.yaml : `${each.node} · ${each.label}`}</h3>
          <p className="callout bad">{each.fault}</p>
          {each.node !== undefined && <pre className="value">{each.text}</pre>}
          <div className="actions">
            {(each.node === undefined || own(nodes, each.node)) && (
              <Button onClick={() => go(each)}>{words.show}</Button>
            )}
            <CopyButton text={each.text} />
            <Button onClick={() => (each.node === undefined ? askAbout(each) : discard(each))}>
              {words.discard}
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
