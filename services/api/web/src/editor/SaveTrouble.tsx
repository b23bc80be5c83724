import { useEffect, useState } from "react";
import { useBlocker } from "react-router";
import { Button } from "../ui/controls";
import { Dialog, Form } from "../ui/dialogs";
import { Failure } from "../ui/states";
import { Diff } from "./Diff";
import { useDraft } from "./draft";
import { discard, isUnsaved, saved, settle, useSaving } from "./saving";
import { useWords } from "./words";

// A failure is in the store, from where it is shown here.
const shownHere = () => {};

/** Says why the draft is not saved, and holds back whoever would leave it so. */
export function SaveTrouble() {
  const { failure, theirs } = useSaving();
  return (
    <>
      {theirs !== undefined ? (
        <Conflict theirs={theirs?.source} />
      ) : (
        failure && <Failure error={failure} onRetry={() => saved().catch(shownHere)} />
      )}
      <Leaving />
    </>
  );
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
      <Button onClick={() => settle("mine").catch(shownHere)}>{words.keepMine}</Button>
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

function Leaving() {
  const words = useWords();
  const blocker = useBlocker(isUnsaved);
  const [asking, ask] = useState(false);
  useEffect(() => {
    if (blocker.state === "blocked") saved().then(blocker.proceed, () => ask(true));
  }, [blocker]);
  useEffect(() => {
    const warn = (event: Event) => {
      if (!isUnsaved()) return;
      event.preventDefault();
      saved().catch(shownHere);
    };
    window.addEventListener("beforeunload", warn);
    return () => window.removeEventListener("beforeunload", warn);
  }, []);
  if (!asking || blocker.state !== "blocked") return null;
  const stay = () => {
    ask(false);
    blocker.reset();
  };
  return (
    <Dialog title={words.leaveTitle} onClose={stay}>
      <Form
        action={words.leave}
        danger
        onCancel={stay}
        onSubmit={async () => {
          discard();
          blocker.proceed();
        }}
      >
        <p>{words.leaveHint}</p>
      </Form>
    </Dialog>
  );
}
