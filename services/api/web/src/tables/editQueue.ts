/** Saves a table's edits one after another, keeps those that fail, and undoes and redoes them. */
import { toast } from "sonner";
import { createStore } from "zustand";
import { api, Problem, read, type Schemas } from "../api/client";
import { randomId } from "../api/idempotency";
import { invalidator, queryClient, SESSION_KEY } from "../api/queries";
import {
  type Change,
  type Conflict,
  changeOf,
  invertChange,
  overwriteConflicts,
  remapRowIds,
  sendChange,
} from "./changes";
import { useMessages } from "./messages";
import { fetchFollowingRows, type RowPage, rowsWithWrites, type WrittenCell } from "./rows";

/** What was typed or pasted at a cell, and the page that the person saw as they began. */
export type Entry = { typed: Schemas["TypedText"]; page: RowPage };

export type Edit = Entry & {
  key: string;
  /** Once the text has been read. A second try sends this same change, under the same key. */
  change?: Change;
  notes?: string[];
  obstacle?: { error?: Error; ambiguity?: Schemas["Ambiguity"]; conflicts?: Conflict[] };
};

type Step = { change: Change; key: string };
type State = { unsaved: Edit[]; written: WrittenCell[]; undo: Step[]; redo: Step[] };

const STEPS_KEPT = 100;

export class EditQueue {
  readonly store = createStore<State>(() => ({ unsaved: [], written: [], undo: [], redo: [] }));
  /** Resolves once all that was asked for so far is saved, or has failed. */
  settled: Promise<unknown> = Promise.resolve();
  /** Of the rows whose adding got no answer, so that asking again adds no second one. */
  private readonly unansweredKeys: string[] = [];

  constructor(private readonly name: string) {}

  /** It takes the place of what could not be saved in that cell. */
  save = (entry: Entry) => {
    const { row, column } = entry.typed;
    const { unsaved } = this.store.getState();
    const failed = unsaved.find(
      ({ typed, obstacle }) =>
        obstacle && !typed.pasted && typed.row === row && typed.column === column,
    );
    if (failed?.typed.text === entry.typed.text) return this.retry(failed);
    // The failed text hid the cell, so only a conflict has shown what it holds now.
    const { page } = failed && !failed.obstacle?.conflicts ? failed : entry;
    return this.submit({ ...entry, page, key: randomId() }, failed);
  };

  retry = (edit: Edit) => this.submit({ ...edit, obstacle: undefined }, edit);

  /** Reads it again, with the person's choice between its meanings. */
  readAs = (edit: Edit, choice: Partial<Entry["typed"]>) =>
    this.submit({ ...edit, typed: { ...edit.typed, ...choice }, obstacle: undefined }, edit);

  overwrite = (edit: Edit) => {
    const change = edit.change && overwriteConflicts(edit.change, edit.obstacle?.conflicts ?? []);
    return this.submit({ ...edit, change, key: randomId(), obstacle: undefined }, edit);
  };

  discard = (edit: Edit) => this.replace(edit, []);

  /** Resolves to whether it was added. */
  addRow = () => {
    const key = this.unansweredKeys.shift() ?? randomId();
    return this.queued(async () => {
      try {
        const change = { cells: [], add: [{ id: "", cells: {} }], remove: [] };
        this.remember((await this.apply(change, key)).made);
        return true;
      } catch (error) {
        if (isUnanswered(error)) this.unansweredKeys.push(key);
        toast.error(this.noticed(error).message);
        return false;
      }
    });
  };

  /** Resolves to the change that was made, if one was. */
  travel = (from: "undo" | "redo") =>
    this.queued(async () => {
      const step = this.store.getState()[from].at(-1);
      if (!step) return;
      const messages = useMessages.now();
      const drop = () => this.store.setState((state) => ({ [from]: state[from].slice(0, -1) }));
      try {
        const { made, conflicts } = await this.apply(step.change, step.key);
        drop();
        if (conflicts.length) return void toast.error(messages.overtaken[from]);
        const to = from === "undo" ? "redo" : "undo";
        this.store.setState((state) => ({ [to]: [...state[to], undoStep(made)] }));
        return made;
      } catch (error) {
        if (error instanceof Problem && error.code === "not_found") drop();
        toast.error(this.noticed(error).message);
      }
    });

  private queued<Result>(job: () => Promise<Result>): Promise<Result> {
    const done = this.settled.then(job);
    this.settled = done;
    return done;
  }

  private submit(edit: Edit, earlier?: Edit) {
    if (earlier) this.discard(earlier);
    this.store.setState(({ unsaved }) => ({ unsaved: [...unsaved, edit] }));
    return this.queued(async () => {
      const obstacle = await this.attempt(edit).catch((error) => ({ error: this.noticed(error) }));
      this.replace(edit, obstacle ? [{ ...edit, obstacle }] : []);
    });
  }

  private async attempt(edit: Edit): Promise<Edit["obstacle"]> {
    if (!edit.change) {
      const params = { path: { name: this.name } };
      const typed = await read(
        api.POST("/api/v1/tables/{name}/typed", { params, body: edit.typed }),
      );
      if (typed.ambiguity) return { ambiguity: typed.ambiguity };
      const seen = rowsWithWrites(edit.page, this.store.getState().written);
      const rows = seen.slice(seen.findIndex((row) => row.id === edit.typed.row));
      rows.push(...(await fetchFollowingRows(edit.page, typed.rows.length - rows.length)));
      Object.assign(edit, { change: changeOf(typed, rows), notes: typed.notes });
    }
    const { made, conflicts } = await this.apply(edit.change as Change, edit.key);
    if (conflicts.length) return { conflicts };
    this.remember(made);
    for (const note of edit.notes ?? []) toast(note);
  }

  private async apply(change: Change, key: string) {
    const { added, conflicts } = await sendChange(this.name, change, key);
    const refresh = invalidator("tables", this.name);
    if (conflicts.length) {
      refresh();
      return { made: change, conflicts };
    }
    const add = change.add.map((row, index) => ({ ...row, id: added[index] as string }));
    const ids = new Map(change.add.map((row, index) => [row.id, added[index] as string]));
    const following = (steps: Step[]) =>
      steps.map((step) => ({ ...step, change: remapRowIds(step.change, ids) }));
    const at = performance.now();
    this.store.setState((state) => ({
      written: [...state.written, ...change.cells.map((cell) => ({ ...cell, at }))],
      ...(ids.size ? { undo: following(state.undo), redo: following(state.redo) } : {}),
    }));
    const refreshed = refresh();
    if (add.length || change.remove.length) await refreshed;
    return { made: { ...change, add }, conflicts };
  }

  private remember(made: Change) {
    const cells = made.cells.filter(({ before, after }) => before?.stored !== after?.stored);
    if (!cells.length && !made.add.length) return;
    this.store.setState(({ undo }) => ({
      undo: [...undo, undoStep({ ...made, cells })].slice(-STEPS_KEPT),
      redo: [],
    }));
  }

  private replace(edit: Edit, by: Edit[]) {
    this.store.setState(({ unsaved }) => ({
      unsaved: unsaved.flatMap((each) => (each === edit ? by : [each])),
    }));
  }

  /** After a refusal, the table or the person's role may no longer be as the page shows it. */
  private noticed(error: unknown): Error {
    if (!isUnanswered(error)) queryClient.invalidateQueries({ queryKey: SESSION_KEY });
    invalidator("tables", this.name)();
    return error as Error;
  }
}

function undoStep(made: Change): Step {
  return { change: invertChange(made), key: randomId() };
}

function isUnanswered(error: unknown): boolean {
  return error instanceof Problem && (error.status === 0 || error.status >= 500);
}
