/** Badges, filters and figures shared by the pages that show runs. */
import { useQuery } from "@tanstack/react-query";
import { useSearchParams } from "react-router";
import { api, type Schemas } from "../api/client";
import { fetchAllPages } from "../api/queries";
import { useMessages as useEditorMessages } from "../editor/messages";
import { useKnownLabels } from "../editor/settings/labelMessages";
import { Filter } from "../ui/Filter";
import { useFormats } from "../ui/messages";
import { Badge, type Tone } from "../ui/states";
import { useMessages } from "./messages";

type Status = Schemas["Run"]["status"] | Schemas["StepView"]["status"];

export const TONES: Partial<Record<Status, Tone>> = {
  running: "accent",
  waiting: "warn",
  succeeded: "good",
  failed: "bad",
};

export type StepStatus = Schemas["StepView"]["status"] | "waiting";

/** The API calls a step `running` until it ends, even while nothing is being done for it. */
export function statusOf(step: Schemas["StepView"], run: Schemas["Run"]): StepStatus {
  if (step.status !== "running") return step.status;
  const waits =
    run.status === "waiting" ||
    run.awaiting.some((each) => each.run_id === run.id && each.step === step.id);
  return waits ? "waiting" : "running";
}

export function StatusBadge({ status }: { status: Status }) {
  return <Badge tone={TONES[status]}>{useMessages().statuses[status]}</Badge>;
}

export function ErrorNote({ error }: { error: Schemas["RunError"] }) {
  const { settings } = useKnownLabels();
  const { quoted } = useEditorMessages();
  // The key stays, as it may be a server's word, such as a column's name.
  const labelled = (written: string, key: string) =>
    Object.hasOwn(settings, key) ? `${quoted(settings[key] ?? key)} (${key})` : written;
  return (
    <p className="callout bad">
      <code>{error.code}</code>{" "}
      {error.authored ? error.message : error.message.replace(/`(\w+_\w+)`/g, labelled)}
    </p>
  );
}

export function secondsBetween(from: string, to?: string | null): number {
  return Math.max(0, (to ? Date.parse(to) : Date.now()) - Date.parse(from)) / 1000;
}

export function tokensOf(usage: Schemas["Usage"]): number {
  return usage.input_tokens + usage.output_tokens;
}

/** How many of the tokens were read from the provider's cache and written to it, where any were. */
export function useCacheFigures(usage?: Schemas["Usage"] | null): [string, string][] {
  const messages = useMessages();
  const formats = useFormats();
  const counts: [string, number][] = [
    [messages.cacheRead, usage?.cached_tokens ?? 0],
    [messages.cacheWritten, usage?.cache_write_tokens ?? 0],
  ];
  return counts.filter(([, count]) => count > 0).map(([name, n]) => [name, formats.number(n)]);
}

export function useWorkflowNames(): string[] {
  const { data } = useQuery({
    queryKey: ["workflows", "names"],
    queryFn: () =>
      fetchAllPages((cursor) =>
        api.GET("/api/v1/workflows", { params: { query: { cursor, limit: 500 } } }),
      ),
  });
  return data?.map((each) => each.name) ?? [];
}

export function WorkflowFilter() {
  const messages = useMessages();
  // The address may name a workflow that has been deleted, and the list is still filtered by it.
  const chosen = useSearchParams()[0].getAll("workflow").filter(Boolean);
  const known = new Set([...useWorkflowNames(), ...chosen]);
  const names = [...known].map((name): [string, string] => [name, name]);
  return (
    <Filter
      name="workflow"
      label={messages.workflow}
      options={[["", messages.allWorkflows], ...names]}
    />
  );
}
