/** Warns before the user leaves a page with unsaved work. */
import { useEffect, useRef } from "react";
import { useBlocker } from "react-router";
import { create } from "zustand";
import { Dialog, Form } from "./dialogs";
import { useCommonMessages } from "./messages";

type UnsavedWork = {
  isUnsaved: () => boolean;
  /** Says what would be lost, if it is not a change. */
  loss?: string;
  /** Tried before the person is asked. */
  save?: () => Promise<unknown>;
  /** Called once they have agreed to lose it. */
  discard?: () => void;
};

const watched = new Set<{ current: UnsavedWork }>();
const unsaved = () => [...watched].map((each) => each.current).filter((each) => each.isUnsaved());
export const hasUnsaved = () => unsaved().length > 0;
export const saveAll = () => Promise.allSettled(unsaved().map((each) => each.save?.()));
const useLeavePrompt = create<{ answer?: (leave: boolean) => void }>(() => ({}));

addEventListener("beforeunload", (event) => {
  if (!unsaved().length) return;
  event.preventDefault();
  saveAll();
});

export function useUnsaved(work: UnsavedWork) {
  const latest = useRef(work);
  latest.current = work;
  useEffect(() => {
    watched.add(latest);
    return () => void watched.delete(latest);
  }, []);
}

/** Saves what it can, and asks about the rest. For a way out that is no link, such as signing out. */
export async function confirmLeave(): Promise<boolean> {
  await saveAll();
  if (!unsaved().length) return true;
  useLeavePrompt.getState().answer?.(false);
  const leave = await new Promise<boolean>((answer) => useLeavePrompt.setState({ answer }));
  useLeavePrompt.setState({ answer: undefined });
  if (leave) for (const work of unsaved()) work.discard?.();
  return leave;
}

/**
 * Blocks navigation while work is unsaved. The router takes one blocker, so the shell has this one
 * for every page.
 */
export function UnsavedGuard() {
  const messages = useCommonMessages();
  const { answer } = useLeavePrompt();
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
    confirmLeave().then((leave) => isCurrent && (leave ? blocker.proceed() : blocker.reset()));
    return () => {
      isCurrent = false;
    };
  }, [blocker]);
  if (!answer) return null;
  const stay = () => answer(false);
  return (
    <Dialog title={messages.leaveTitle} onClose={stay}>
      <Form action={messages.leave} danger onCancel={stay} onSubmit={async () => answer(true)}>
        <p>{[...new Set(unsaved().map((each) => each.loss ?? messages.leaveHint))].join(" ")}</p>
      </Form>
    </Dialog>
  );
}
