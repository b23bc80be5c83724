import { useMemo, useState } from "react";
import { CodeEditor } from "../ui/CodeEditor";
import { Button } from "../ui/controls";
import { Dialog } from "../ui/dialogs";
import { Diff } from "./Diff";
import { DiscardDialog } from "./DiscardDialog";
import { parse, replaceSource, revertTo, useDraft } from "./draft";
import { useSourceCheck } from "./importExport";
import { merge } from "./merge";
import { useMessages } from "./messages";
import { dropUnapplied, keepUnapplied, useCheckpoint, useUnapplied } from "./unappliedText";
import { truncatedTexts } from "./yamlNumbers";

/** Each keystroke reaches the draft, unless it leaves a text that cannot be read. */
export default function YamlView() {
  const messages = useMessages();
  const checked = useSourceCheck();
  const checkpointOf = useCheckpoint();
  const source = useDraft((each) => each.source).replaceAll("\r\n", "\n");
  const readOnly = useDraft((each) => each.readOnly);
  const held = useUnapplied(({ texts }) => texts.find((each) => each.node === undefined));
  // The draft goes on changing under a text that waits: on the canvas, or in another window.
  const merged = useMemo(
    () => (held ? merge(held.base, held.text, source) : source),
    [held, source],
  );
  const text = merged ?? held?.text ?? source;
  const [comparing, compare] = useState(false);
  const [discarding, setDiscarding] = useState(false);

  const faultOf = (typed: string) => {
    try {
      const cuts = truncatedTexts(parse(checked(typed)));
      const known = cuts.length ? truncatedTexts(parse(source)) : [];
      const cut = cuts.length > known.length && cuts.find((each) => !known.includes(each));
      return cut ? messages.cutText(cut) : undefined;
    } catch (error) {
      return (error as Error).message;
    }
  };
  const take = (typed: string, checkpoint: string) => {
    const fault = faultOf(typed);
    if (!fault) {
      replaceSource(typed, "yaml");
      return dropUnapplied(held);
    }
    if (checkpoint !== source) revertTo(checkpoint);
    keepUnapplied({ path: [], label: messages.yaml, text: typed, fault, base: checkpoint }, held);
  };
  const onChange = (typed: string) => {
    if (!held || merged !== undefined) return take(typed, checkpointOf(text, typed, source));
    const both = merge(held.base, typed, source);
    if (both === undefined) keepUnapplied({ ...held, text: typed, fault: messages.overlaps }, held);
    else take(both, source);
  };
  const keep = () => {
    compare(false);
    take(text, source);
  };
  const fault = held && (merged === undefined ? messages.overlaps : faultOf(text));
  return (
    <>
      <CodeEditor
        language="yaml"
        numbered
        label={messages.yaml}
        {...{ readOnly, onChange }}
        value={text}
      />
      {held && (
        <div className="callout bad row wrap" role="alert">
          <span className="grow">{`${messages.notApplied} ${fault ?? messages.mended}`}</span>
          {merged === undefined && (
            <Button onClick={() => compare(true)}>{messages.compare}</Button>
          )}
          {!readOnly && (merged === undefined || !fault) && (
            <Button onClick={keep}>{messages.keepText}</Button>
          )}
          <Button onClick={() => setDiscarding(true)}>{messages.discard}</Button>
        </div>
      )}
      {held && discarding && (
        <DiscardDialog
          yaml={held}
          onDiscard={() => dropUnapplied(held)}
          onClose={() => setDiscarding(false)}
        />
      )}
      {comparing && (
        <Dialog title={messages.draftToText} onClose={() => compare(false)} wide>
          <Diff before={source} after={text} label={messages.draftToText} />
        </Dialog>
      )}
    </>
  );
}
