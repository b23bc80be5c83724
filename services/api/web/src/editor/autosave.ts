/** Saves the draft as it changes, and never over what another editor saved. */
import { toast } from "sonner";
import { create } from "zustand";
import { api, Problem, read, type Schemas } from "../api/client";
import { queryClient, SESSION_KEY } from "../api/queries";
import { openDraft, replaceSource, revertTo, useDraft } from "./draft";
import { useMessages } from "./messages";
import { hasUnapplied, type UnappliedText, useUnapplied } from "./unappliedText";

export type StoredDraft = Schemas["WorkflowDraft"];
type AutosaveState = {
  org: string;
  /** The draft as the server last held it, to this page's knowledge. */
  stored: StoredDraft;
  failure?: Error;
  /** What another editor left, while this page has changes of its own. Null if they deleted it. */
  theirs?: StoredDraft | null;
};

const DEBOUNCE_MS = 700;
const REFRESH_MS = 10_000;

export const useAutosave = create<AutosaveState>(() => ({ org: "", stored: {} as StoredDraft }));

let queue: Promise<unknown> = Promise.resolve();
/** Saves that got no answer, any of which may have been made. */
const unanswered = new Set<string>();
/** Changes that were still unsaved when the page went, as when a sign-in ended. */
const abandonedChanges = new Map<string, { source: string; stored: StoredDraft }>();
const abandonedTexts = new Map<string, UnappliedText[]>();

export function fetchDraft(name: string, check: boolean): Promise<StoredDraft> {
  return read(
    api.GET("/api/v1/workflows/{name}", { params: { path: { name }, query: { check } } }),
  );
}

/** Stores a draft. With `revision` 0, only if there is no workflow of that name. */
export function putDraft(name: string, source: string, revision: number) {
  return read(
    api.PUT("/api/v1/workflows/{name}", {
      params: { path: { name }, query: { revision } },
      body: source,
      bodySerializer: (text) => text,
      headers: { "Content-Type": "application/yaml" },
    }),
  );
}

export function isUnsaved(): boolean {
  return useDraft.getState().source !== useAutosave.getState().stored.source;
}

export function useIsUnsaved(): boolean {
  const source = useAutosave((each) => each.stored.source);
  return useDraft((each) => each.source !== source);
}

/** Opens the draft and keeps it saved, until the function that it returns is called. */
export function startAutosave(org: string, stored: StoredDraft, readOnly: boolean) {
  const key = `${org}/${stored.name}`;
  const kept = abandonedChanges.get(key);
  abandonedChanges.delete(key);
  unanswered.clear();
  useUnapplied.setState({ texts: abandonedTexts.get(key) ?? [] });
  openDraft(stored.name, stored.source, readOnly);
  useAutosave.setState({ org, failure: undefined, theirs: undefined });
  applyStored(kept?.stored ?? stored);
  let timer = 0;
  // A failure is in the store, where the page shows it.
  const quietly = (work: Promise<unknown>) => void work.catch(() => {});
  const unsubscribe = useDraft.subscribe((now, before) => {
    if (now.source === before.source) return;
    clearTimeout(timer);
    timer = window.setTimeout(() => quietly(flushSave()), DEBOUNCE_MS);
  });
  if (kept) revertTo(kept.source);
  const look = () => {
    if (!document.hidden) quietly(isUnsaved() ? flushSave() : enqueue(refresh));
  };
  const looking = setInterval(look, REFRESH_MS);
  window.addEventListener("focus", look);
  return () => {
    unsubscribe();
    clearTimeout(timer);
    clearInterval(looking);
    window.removeEventListener("focus", look);
    abandonedTexts.set(key, useUnapplied.getState().texts);
    const { source } = useDraft.getState();
    if (isUnsaved()) abandonedChanges.set(key, { source, stored: useAutosave.getState().stored });
  };
}

/** Saves now, and resolves once the server holds what the page shows. */
export function flushSave(): Promise<void> {
  return enqueue(async () => {
    const { theirs, failure } = useAutosave.getState();
    if (theirs !== undefined) throw failure;
    try {
      while (isUnsaved()) await save();
      useAutosave.setState({ failure: undefined });
    } catch (error) {
      useAutosave.setState({ failure: error as Error });
      if (error instanceof Problem && [401, 403].includes(error.status)) {
        queryClient.invalidateQueries({ queryKey: SESSION_KEY });
      }
      throw error;
    }
  });
}

/** Saves now, and fails if a typed text is not in the draft. For publishing and testing. */
export async function flushSaveStrictly(): Promise<void> {
  if (!hasUnapplied()) await flushSave();
  // Asked again: the author may have typed on during the save.
  if (hasUnapplied()) throw new Problem(400, "unapplied", useMessages.now().unappliedRefusal);
}

export async function publish() {
  await flushSaveStrictly();
  await enqueue(async () => {
    const { stored } = useAutosave.getState();
    const params = { path: { name: stored.name }, query: { revision: stored.revision } };
    try {
      applyStored({
        ...stored,
        ...(await read(api.POST("/api/v1/workflows/{name}/publish", { params }))),
      });
    } catch (error) {
      if (error instanceof Problem && error.findings.length) {
        useDraft.setState({ errors: error.findings });
      } else if (error instanceof Problem && [404, 409].includes(error.status)) {
        await refresh();
        const { stored: now, theirs } = useAutosave.getState();
        if (theirs === null || now.revision !== stored.revision) {
          throw new Error(useMessages.now().overtaken);
        }
      }
      throw error;
    }
  });
}

/**
 * Resolves a conflict by taking their version or saving over it. Taking it is an edit, which can be
 * undone.
 */
export function resolveConflict(keep: "mine" | "theirs") {
  const { stored, theirs } = useAutosave.getState();
  useAutosave.setState({ theirs: undefined, failure: undefined });
  if (theirs && keep === "theirs") replaceSource(theirs.source);
  applyStored(theirs ?? { ...stored, source: "", revision: 0 });
  return flushSave();
}

/** Drops the unsaved changes, when the user chose to leave without saving. */
export function discard() {
  const { stored } = useAutosave.getState();
  useAutosave.setState({ theirs: undefined, failure: undefined });
  revertTo(stored.source);
}

function enqueue(work: () => Promise<void>): Promise<void> {
  const done = queue.then(work);
  queue = done.catch(() => {});
  return done;
}

/**
 * Records what the server now holds. An answer that comes after another workflow was opened is
 * dropped.
 */
function applyStored(stored: StoredDraft) {
  if (stored.name !== useDraft.getState().name) return;
  useAutosave.setState({ stored });
  useDraft.setState({ errors: stored.errors ?? [], warnings: stored.warnings ?? [] });
}

async function save() {
  const { name, source } = useDraft.getState();
  try {
    applyStored({
      ...(await putDraft(name, source, useAutosave.getState().stored.revision)),
      source,
    });
    unanswered.clear();
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    if (error.status === 0 || error.status >= 500) unanswered.add(source);
    if (error.code !== "conflict") throw error;
    const theirs = await fetchOrNull(name, true);
    const known = [source, useAutosave.getState().stored.source, ...unanswered];
    if (theirs && known.includes(theirs.source)) return applyStored(theirs);
    useAutosave.setState({ theirs });
    throw error;
  }
}

async function refresh() {
  const { stored, failure } = useAutosave.getState();
  const { name } = useDraft.getState();
  const seen = await fetchOrNull(name, false);
  if (useDraft.getState().name !== name) return;
  if (!seen)
    return useAutosave.setState({ theirs: null, failure: new Error(useMessages.now().deleted) });
  const isSame = seen.revision === stored.revision && seen.version === stored.version;
  if (isSame) {
    // These move on with no new revision.
    const { paused, polls, schedules, schedule_status } = seen;
    useAutosave.setState((now) => ({
      stored: { ...now.stored, paused, polls, schedules, schedule_status },
    }));
  }
  // Errors may have gone by themselves, as when a missing connection was added.
  if (isSame && !failure && !stored.errors?.length) return;
  const theirs = await fetchDraft(name, true);
  // An edit made meanwhile meets the change when it is saved.
  if (isUnsaved() || useDraft.getState().name !== name) return;
  if (theirs.source !== stored.source) {
    const { selected, readOnly } = useDraft.getState();
    openDraft(name, theirs.source, readOnly, selected);
    toast(useMessages.now().refreshed);
  }
  useAutosave.setState({ failure: undefined, theirs: undefined });
  applyStored(theirs);
}

function fetchOrNull(name: string, check: boolean): Promise<StoredDraft | null> {
  return fetchDraft(name, check).catch((error) => {
    if (error instanceof Problem && error.status === 404) return null;
    throw error;
  });
}
