/** Saves the draft as it changes, and never over what another editor saved. */
import { toast } from "sonner";
import { create } from "zustand";
import { api, Problem, read, type Schemas } from "../api/client";
import { queries, SESSION } from "../api/queries";
import { open, replaceSource, retract, useDraft } from "./draft";
import { hasUnapplied, type Unapplied, useUnapplied } from "./unapplied";
import { useWords } from "./words";

export type Stored = Schemas["WorkflowDraft"];
type Saving = {
  org: string;
  /** The draft as the server last held it, to this page's knowledge. */
  stored: Stored;
  failure?: Error;
  /** What another editor left, while this page has changes of its own. Null if they deleted it. */
  theirs?: Stored | null;
};

const QUIET_MS = 700;
const LOOK_MS = 10_000;

export const useSaving = create<Saving>(() => ({ org: "", stored: {} as Stored }));

let queue: Promise<unknown> = Promise.resolve();
/** Saves that got no answer, any of which may have been made. */
const unanswered = new Set<string>();
/** Changes that were still unsaved when the page went, as when a sign-in ended. */
const left = new Map<string, { source: string; stored: Stored }>();
const leftUnapplied = new Map<string, Unapplied[]>();

export function fetchDraft(name: string, check: boolean): Promise<Stored> {
  return read(
    api.GET("/api/v1/workflows/{name}", { params: { path: { name }, query: { check } } }),
  );
}

/** With `revision` 0, only if there is no workflow of that name. */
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
  return useDraft.getState().source !== useSaving.getState().stored.source;
}

export function useUnsaved(): boolean {
  const source = useSaving((each) => each.stored.source);
  return useDraft((each) => each.source !== source);
}

/** Opens the draft and keeps it saved, until the function that it returns is called. */
export function begin(org: string, stored: Stored, readOnly: boolean) {
  const key = `${org}/${stored.name}`;
  const kept = left.get(key);
  left.delete(key);
  unanswered.clear();
  useUnapplied.setState({ texts: leftUnapplied.get(key) ?? [] });
  open(stored.name, stored.source, readOnly);
  useSaving.setState({ org, failure: undefined, theirs: undefined });
  adopt(kept?.stored ?? stored);
  let timer = 0;
  // A failure is in the store, where the page shows it.
  const quietly = (work: Promise<unknown>) => void work.catch(() => {});
  const unsubscribe = useDraft.subscribe((now, before) => {
    if (now.source === before.source) return;
    clearTimeout(timer);
    timer = window.setTimeout(() => quietly(saved()), QUIET_MS);
  });
  if (kept) retract(kept.source);
  const look = () => {
    if (!document.hidden) quietly(isUnsaved() ? saved() : inTurn(refresh));
  };
  const looking = setInterval(look, LOOK_MS);
  window.addEventListener("focus", look);
  return () => {
    unsubscribe();
    clearTimeout(timer);
    clearInterval(looking);
    window.removeEventListener("focus", look);
    leftUnapplied.set(key, useUnapplied.getState().texts);
    const { source } = useDraft.getState();
    if (isUnsaved()) left.set(key, { source, stored: useSaving.getState().stored });
  };
}

/** Resolves once the server holds what the page shows. */
export function saved(): Promise<void> {
  return inTurn(async () => {
    const { theirs, failure } = useSaving.getState();
    if (theirs !== undefined) throw failure;
    try {
      while (isUnsaved()) await save();
      useSaving.setState({ failure: undefined });
    } catch (error) {
      useSaving.setState({ failure: error as Error });
      if (error instanceof Problem && [401, 403].includes(error.status)) {
        queries.invalidateQueries({ queryKey: SESSION });
      }
      throw error;
    }
  });
}

/** For publishing and testing, which must not go on without a text that the author typed. */
export async function savedWhole(): Promise<void> {
  if (!hasUnapplied()) await saved();
  // Asked again: the author may have typed on during the save.
  if (hasUnapplied()) throw new Problem(400, "unapplied", useWords.now().unappliedRefusal);
}

export async function publish() {
  await savedWhole();
  await inTurn(async () => {
    const { stored } = useSaving.getState();
    const params = { path: { name: stored.name }, query: { revision: stored.revision } };
    try {
      adopt({
        ...stored,
        ...(await read(api.POST("/api/v1/workflows/{name}/publish", { params }))),
      });
    } catch (error) {
      if (error instanceof Problem && error.findings.length) {
        useDraft.setState({ errors: error.findings });
      } else if (error instanceof Problem && [404, 409].includes(error.status)) {
        await refresh();
        const { stored: now, theirs } = useSaving.getState();
        if (theirs === null || now.revision !== stored.revision) {
          throw new Error(useWords.now().overtaken);
        }
      }
      throw error;
    }
  });
}

/** Their version can be taken, or saved over. Taking it is an edit, which can be undone. */
export function settle(keep: "mine" | "theirs") {
  const { stored, theirs } = useSaving.getState();
  useSaving.setState({ theirs: undefined, failure: undefined });
  if (theirs && keep === "theirs") replaceSource(theirs.source);
  adopt(theirs ?? { ...stored, source: "", revision: 0 });
  return saved();
}

/** The user chose to leave without saving. */
export function discard() {
  const { stored } = useSaving.getState();
  useSaving.setState({ theirs: undefined, failure: undefined });
  retract(stored.source);
}

function inTurn(work: () => Promise<void>): Promise<void> {
  const done = queue.then(work);
  queue = done.catch(() => {});
  return done;
}

/** An answer that comes after another workflow was opened is dropped. */
function adopt(stored: Stored) {
  if (stored.name !== useDraft.getState().name) return;
  useSaving.setState({ stored });
  useDraft.setState({ errors: stored.errors ?? [], warnings: stored.warnings ?? [] });
}

async function save() {
  const { name, source } = useDraft.getState();
  try {
    adopt({ ...(await putDraft(name, source, useSaving.getState().stored.revision)), source });
    unanswered.clear();
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    if (error.status === 0 || error.status >= 500) unanswered.add(source);
    if (error.code !== "conflict") throw error;
    const theirs = await fetchOrNull(name, true);
    const known = [source, useSaving.getState().stored.source, ...unanswered];
    if (theirs && known.includes(theirs.source)) return adopt(theirs);
    useSaving.setState({ theirs });
    throw error;
  }
}

async function refresh() {
  const { stored, failure } = useSaving.getState();
  const { name } = useDraft.getState();
  const seen = await fetchOrNull(name, false);
  if (useDraft.getState().name !== name) return;
  if (!seen)
    return useSaving.setState({ theirs: null, failure: new Error(useWords.now().deleted) });
  const isSame = seen.revision === stored.revision && seen.version === stored.version;
  // Errors may have gone by themselves, as when a missing connection was added.
  if (isSame && !failure && !stored.errors?.length) return;
  const theirs = await fetchDraft(name, true);
  // An edit made meanwhile meets the change when it is saved.
  if (isUnsaved() || useDraft.getState().name !== name) return;
  if (theirs.source !== stored.source) {
    const { selected, readOnly } = useDraft.getState();
    open(name, theirs.source, readOnly, selected);
    toast(useWords.now().refreshed);
  }
  useSaving.setState({ failure: undefined, theirs: undefined });
  adopt(theirs);
}

function fetchOrNull(name: string, check: boolean): Promise<Stored | null> {
  return fetchDraft(name, check).catch((error) => {
    if (error instanceof Problem && error.status === 404) return null;
    throw error;
  });
}
