import { useState } from "react";
import { Button } from "../ui/controls";
import { Dialog } from "../ui/dialogs";
import { ErrorMessage } from "../ui/states";
import { useUnsaved } from "../ui/UnsavedGuard";
import { discard, flushSave, isUnsaved, resolveConflict, useAutosave } from "./autosave";
import { Diff } from "./Diff";
import { useDraft } from "./draft";
import { useMessages } from "./messages";
import { hasUnapplied, useUnapplied } from "./unappliedText";

// A failure is in the store, from where it is shown here.
const shownHere = () => {};

/** Says why the draft is not saved, and warns before the user leaves it unsaved. */
export function SaveError() {
  const messages = useMessages();
  const { failure, theirs, stored } = useAutosave();
  const readOnly = useDraft((each) => each.readOnly);
  const hasChanges = useDraft((each) => each.source !== stored.source);
  useUnsaved({ isUnsaved, save: flushSave, discard });
  useUnsaved({ isUnsaved: hasUnapplied, discard: () => useUnapplied.setState({ texts: [] }) });
  if (readOnly && (hasChanges || theirs === null)) {
    return (
      <p className="callout warn" role="alert">
        {theirs === null ? messages.deletedForReader : messages.demoted}
      </p>
    );
  }
  if (theirs !== undefined) return <Conflict theirs={theirs?.source} />;
  return failure && <ErrorMessage error={failure} onRetry={() => flushSave().catch(shownHere)} />;
}

function Conflict({ theirs }: { theirs: string | undefined }) {
  const messages = useMessages();
  const mine = useDraft((each) => each.source);
  const [comparing, compare] = useState(false);
  const choices = (
    <>
      {theirs && (
        <Button onClick={() => resolveConflict("theirs").catch(shownHere)}>
          {messages.takeTheirs}
        </Button>
      )}
      <Button onClick={() => resolveConflict("mine").catch(shownHere)}>
        {theirs ? messages.keepMine : messages.recreate}
      </Button>
    </>
  );
  return (
    <div className="callout warn row wrap" role="alert">
      <span className="grow">{theirs ? messages.theirs : messages.deleted}</span>
      {theirs && <Button onClick={() => compare(true)}>{messages.compare}</Button>}
      {choices}
      {comparing && theirs && (
        <Dialog title={messages.theirsToMine} onClose={() => compare(false)} wide>
          <Diff before={theirs} after={mine} label={messages.theirsToMine} />
          <div className="actions">{choices}</div>
        </Dialog>
      )}
    </div>
  );
}
