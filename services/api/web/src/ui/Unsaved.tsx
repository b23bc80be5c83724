/** Holds back whoever would leave work that is not stored. */
import { useEffect, useRef } from "react";
import { useBlocker } from "react-router";
import { create } from "zustand";
import { Dialog, Form } from "./dialogs";
import { useCommonWords } from "./words";

type Work = {
  isUnsaved: () => boolean;
  /** Says what would be lost, if it is not a change. */
  loss?: string;
  /** Tried before the person is asked. */
  save?: () => Promise<unknown>;
  /** Called once they have agreed to lose it. */
  discard?: () => void;
};

const watched = new Set<{ current: Work }>();
const unsaved = () => [...watched].map((each) => each.current).filter((each) => each.isUnsaved());
export const hasUnsaved = () => unsaved().length > 0;
export const saveAll = () => Promise.allSettled(unsaved().map((each) => each.save?.()));
const useQuestion = create<{ answer?: (leave: boolean) => void }>(() => ({}));

addEventListener("beforeunload", (event) => {
  if (!unsaved().length) return;
  event.preventDefault();
  saveAll();
});

export function useUnsaved(work: Work) {
  const latest = useRef(work);
  latest.current = work;
  useEffect(() => {
    watched.add(latest);
    return () => void watched.delete(latest);
  }, []);
}

/** Saves what it can, and asks about the rest. For a way out that is no link, such as signing out. */
export async function mayLeave(): Promise<boolean> {
  await saveAll();
  if (!unsaved().length) return true;
  useQuestion.getState().answer?.(false);
  const leave = await new Promise<boolean>((answer) => useQuestion.setState({ answer }));
  useQuestion.setState({ answer: undefined });
  if (leave) for (const work of unsaved()) work.discard?.();
  return leave;
}

/** The router takes one blocker, so the shell has this one for every page. */
export function UnsavedGuard() {
  const words = useCommonWords();
  const { answer } = useQuestion();
  const blocker = useBlocker(
    ({ currentLocation, nextLocation }) =>
      !nextLocation.state?.mayLeave &&
      currentLocation.pathname + currentLocation.search !==
        nextLocation.pathname + nextLocation.search &&
      unsaved().length > 0,
  );
  useEffect(() => {
    if (blocker.state !== "blocked") return;
    let isCurrent = true;
    mayLeave().then((leave) => isCurrent && (leave ? blocker.proceed() : blocker.reset()));
    return () => {
      isCurrent = false;
    };
  }, [blocker]);
  if (!answer) return null;
  const stay = () => answer(false);
  return (
    <Dialog title={words.leaveTitle} onClose={stay}>
      <Form action={words.leave} danger onCancel={stay} onSubmit={async () => answer(true)}>
        <p>{[...new Set(unsaved().map((each) => each.loss ?? words.leaveHint))].join(" ")}</p>
      </Form>
    </Dialog>
  );
}
