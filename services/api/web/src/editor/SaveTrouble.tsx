import { useState } from "react";
import { Button } from "../ui/controls";
import { Dialog } from "../ui/dialogs";
import { Failure } from "../ui/states";
import { useUnsaved } from "../ui/Unsaved";
import { Diff } from "./Diff";
import { useDraft } from "./draft";
import { discard, isUnsaved, saved, settle, useSaving } from "./saving";
import { hasUnapplied, useUnapplied } from "./unapplied";
import { useWords } from "./words";

// A failure is in the store, from where it is shown here.
const shownHere = () => {};

/** Says why the draft is not saved, and holds back whoever would leave it so. */
export function SaveTrouble() {
  const words = useWords();
  const { failure, theirs, stored } = useSaving();
  const readOnly = useDraft((each) => each.readOnly);
  const hasChanges = useDraft((each) => each.source !== stored.source);
  useUnsaved({ isUnsaved, save: saved, discard });
  useUnsaved({ isUnsaved: hasUnapplied, discard: () => useUnapplied.setState({ texts: [] }) });
  if (readOnly && (hasChanges || theirs === null)) {
    return (
      <p className="callout warn" role="alert">
        {theirs === null ? words.deletedForReader : words.demoted}
      </p>
    );
  }
  if (theirs !== undefined) return <Conflict theirs={theirs?.source} />;
  return failure && <Failure error={failure} onRetry={() => saved().catch(shownHere)} />;
}

function Conflict({ theirs }: { theirs: string | undefined }) {
  const words = useWords();
  const mine = useDraft((each) => each.source);
  const [comparing, compare] = useState(false);
  const choices = (
    <>
      {theirs && (
        <Button onClick={() => settle("theirs").catch(shownHere)}>{words.takeTheirs}</Button>
      )}
      <Button onClick={() => settle("mine").catch(shownHere)}>
        {theirs ? words.keepMine : words.recreate}
      </Button>
    </>
  );
  return (
    <div className="callout warn row wrap" role="alert">
      <span className="grow">{theirs ? words.theirs : words.deleted}</span>
      {theirs && <Button onClick={() => compare(true)}>{words.compare}</Button>}
      {choices}
      {comparing && theirs && (
        <Dialog title={words.theirsToMine} onClose={() => compare(false)} wide>
          <Diff before={theirs} after={mine} label={words.theirsToMine} />
          <div className="actions">{choices}</div>
        </Dialog>
      )}
    </div>
  );
}
