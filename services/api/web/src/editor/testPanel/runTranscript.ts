/** Folds a test run's events into entries to read, and each node's progress. */
import type { Schemas } from "../../api/client";
import type { RunEvent } from "../../api/events";
import type { Progress } from "../draft";

export type AwaitedCall = Schemas["AwaitedCall"];
type Content =
  | { kind: "text"; text: string }
  | { kind: "post"; post: Schemas["Post"] }
  | { kind: "call"; call: Schemas["CallView"] }
  | { kind: "ask"; ask: AwaitedCall; open: boolean }
  | { kind: "paused"; open: boolean }
  | { kind: "error"; error: Schemas["RunError"]; again: boolean };
export type Entry = Content & { key: string; step: string; node: string };

export type Trace = {
  entries: Entry[];
  progress: Progress;
  status: Schemas["RunSummary"]["status"];
};

/** Where a node has several steps, as in a split, the first of these that any has is shown. */
const PRECEDENCE = ["running", "waiting", "failed", "cancelled", "succeeded", "skipped"] as const;

export class RunTranscript {
  private entries = new Map<string, Entry>();
  private steps = new Map<string, { node: string; status: Progress[string] }>();
  /** By step: its call in progress, which may have no id. */
  private calls = new Map<string, string>();
  private status: Trace["status"] = "queued";

  trace(): Trace {
    const progress = new Map<string, Progress[string]>();
    for (const { node, status } of this.steps.values()) {
      const known = PRECEDENCE.indexOf(progress.get(node) ?? "skipped");
      if (PRECEDENCE.indexOf(status) <= known) progress.set(node, status);
    }
    const waits = this.status === "running" && [...progress.values()].includes("waiting");
    return {
      entries: [...this.entries.values()],
      progress: Object.fromEntries(progress),
      status: waits ? "waiting" : this.status,
    };
  }

  read(event: RunEvent) {
    const step = event.step ?? "";
    const node = event.node ?? "";
    const put = (key: string, content: Content) =>
      this.entries.set(key, { ...content, key, step, node });
    const mark = (status: Progress[string]) => this.steps.set(step, { node, status });
    const fresh = `${this.entries.size}`;

    switch (event.type) {
      case "text":
      case "text.reset": {
        const key = `text/${step}/${event.call}/${event.attempt}`;
        const known = this.entries.get(key);
        const kept = event.offset && known?.kind === "text" ? known.text : "";
        return put(key, { kind: "text", text: kept + (event.text ?? "") });
      }
      case "run.started":
      case "run.retried":
        this.status = "running";
        return;
      case "run.paused":
      case "run.resumed":
        return;
      case "run.ended":
        return this.end(event.status as Trace["status"]);
      case "step.started":
        return mark("running");
      case "step.resumed":
        this.close(step, "connection");
        return mark("running");
      case "step.waiting":
        for (const ask of event.awaiting ?? []) {
          put(`ask/${ask.run_id}/${ask.call}`, { kind: "ask", ask, open: true });
        }
        return mark("waiting");
      case "step.queued":
        return mark("waiting");
      case "step.paused":
        if (event.error) put(fresh, { kind: "error", error: event.error, again: true });
        return mark("waiting");
      case "step.ended":
        if (event.error) put(fresh, { kind: "error", error: event.error, again: false });
        return mark(event.status as Progress[string]);
      case "chat.posted":
        return event.post && put(fresh, { kind: "post", post: event.post });
      case "call.waiting": {
        const { id, name = null, input } = event.call as Schemas["CallView"];
        // A function's wait comes with its deadline, and with no request.
        const own = { run_id: "", call: id ?? "", step, tool: name, arguments: input };
        const asks: AwaitedCall[] = event.awaiting ?? [
          { ...own, kind: "function", approval: null, message: "", choices: [] },
        ];
        this.close(step);
        if (event.paused) put(`paused/${step}`, { kind: "paused", open: true });
        for (const ask of asks) {
          put(`ask/${ask.run_id}/${ask.call}`, { kind: "ask", ask, open: true });
        }
        return mark(asks.length || event.paused ? "waiting" : "running");
      }
      default: {
        const call = event.call as Schemas["CallView"];
        if (event.type === "call.started") this.calls.set(step, fresh);
        else this.close(step);
        if (call.kind === "tool" || call.kind === "action") {
          put(this.calls.get(step) as string, { kind: "call", call });
        } else if (call.kind === "model" && call.output?.raw) {
          put(`text/${step}/${call.id}/${call.attempt}`, { kind: "text", text: call.output.raw });
        }
        return mark("running");
      }
    }
  }

  private end(status: Trace["status"]) {
    this.status = status;
    this.close();
    for (const step of this.steps.values()) {
      if (step.status === "running" || step.status === "waiting") step.status = "cancelled";
    }
  }

  private close(step?: string, kind?: AwaitedCall["kind"]) {
    for (const entry of this.entries.values()) {
      if (!("open" in entry && entry.open)) continue;
      const isOfKind = !kind || (entry.kind === "ask" && entry.ask.kind === kind);
      if ((step ?? entry.step) === entry.step && isOfKind) {
        this.entries.set(entry.key, { ...entry, open: false });
      }
    }
  }
}
