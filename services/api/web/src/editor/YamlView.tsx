import { useMemo, useState } from "react";
import { CodeEditor } from "../ui/CodeEditor";
import { Button } from "../ui/controls";
import { Dialog } from "../ui/dialogs";
import { Diff } from "./Diff";
import { DiscardDialog } from "./DiscardDialog";
import { parse, replaceSource, retract, useDraft } from "./draft";
import { merge } from "./merge";
import { cutTexts } from "./spelling";
import { useChecked } from "./transfer";
import { hold, release, useCheckpoint, useUnapplied } from "./unapplied";
import { useWords } from "./words";

/** Each keystroke reaches the draft, unless it leaves a text that cannot be read. */
export default function YamlView() {
  const words = useWords();
  const checked = useChecked();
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
      const cuts = cutTexts(parse(checked(typed)));
      const known = cuts.length ? cutTexts(parse(source)) : [];
      const cut = cuts.length > known.length && cuts.find((each) => !known.includes(each));
      return cut ? words.cutText(cut) : undefined;
    } catch (error) {
      return (error as Error).message;
    }
  };
  const take = (typed: string, checkpoint: string) => {
    const fault = faultOf(typed);
    if (!fault) {
      replaceSource(typed, "yaml");
      return release(held);
    }
    if (checkpoint !== source) retract(checkpoint);
    hold({ path: [], label: words.yaml, text: typed, fault, base: checkpoint }, held);
  };
  const onChange = (typed: string) => {
    if (!held || merged !== undefined) return take(typed, checkpointOf(text, typed, source));
    const both = merge(held.base, typed, source);
    if (both === undefined) hold({ ...held, text: typed, fault: words.overlaps }, held);
    else take(both, source);
  };
  const keep = () => {
    compare(false);
    take(text, source);
  };
  const fault = held && (merged === undefined ? words.overlaps : faultOf(text));
  return (
    <>
      <CodeEditor
        language="yaml"
        numbered
        label={words.yaml}
        {...{ readOnly, onChange }}
        value={text}
      />
      {held && (
        <div className="callout bad row wrap" role="alert">
          <span className="grow">{`${words.notApplied} ${fault ?? words.mended}`}</span>
          {merged === undefined && <Button onClick={() => compare(true)}>{words.compare}</Button>}
          {!readOnly && (merged === undefined || !fault) && (
            <Button onClick={keep}>{words.keepText}</Button>
          )}
          <Button onClick={() => setDiscarding(true)}>{words.discard}</Button>
        </div>
      )}
      {held && discarding && (
        <DiscardDialog
          yaml={held}
          onDiscard={() => release(held)}
          onClose={() => setDiscarding(false)}
        />
      )}
      {comparing && (
        <Dialog title={words.draftToText} onClose={() => compare(false)} wide>
          <Diff before={source} after={text} label={words.draftToText} />
        </Dialog>
      )}
    </>
  );
}
