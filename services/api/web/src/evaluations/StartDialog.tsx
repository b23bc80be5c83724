import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useNavigate } from "react-router";
import { api, read } from "../api/client";
import { faultIn, nodesIn, parse } from "../editor/file";
import { idsOf, type Nodes } from "../editor/workflow";
import { useWorkflowNames } from "../runs/parts";
import { useWords as useRunWords } from "../runs/words";
import { Field } from "../ui/controls";
import { FormDialog } from "../ui/dialogs";
import { Loaded } from "../ui/states";
import { useWords } from "./words";

function triggersIn(source: string): Nodes {
  const document = parse(source);
  const nodes = Object.entries(faultIn(document) ? {} : nodesIn(document));
  return Object.fromEntries(nodes.filter(([, node]) => node.type === "evaluation_trigger"));
}

async function fetchTriggers(name: string, draft: boolean) {
  const stored = await read(api.GET("/api/v1/workflows/{name}", { params: { path: { name } } }));
  const { version } = stored;
  if (draft || !version) return { version, triggers: triggersIn(stored.source) };
  const path = { name, version };
  const { source } = await read(
    api.GET("/api/v1/workflows/{name}/versions/{version}", { params: { path } }),
  );
  return { version, triggers: triggersIn(source) };
}

export function StartDialog({ suggested, onClose }: { suggested?: string; onClose: () => void }) {
  const words = useWords();
  const runWords = useRunWords();
  const navigate = useNavigate();
  const names = useWorkflowNames();
  const [chosen, choose] = useState({ name: suggested, draft: true, trigger: "" });
  const { name = names[0] ?? "", draft } = chosen;
  const query = useQuery({
    queryKey: ["evaluation-triggers", name, draft],
    queryFn: () => fetchTriggers(name, draft),
    enabled: Boolean(name),
    // What it says of writes must be of the workflow as it is now.
    gcTime: 0,
  });
  const triggers = Object.keys(query.data?.triggers ?? {});
  const trigger = triggers.includes(chosen.trigger) ? chosen.trigger : triggers[0];

  async function start({ label, limit }: Record<string, string>) {
    const body = { draft, trigger, label: label?.trim() || null, limit: Number(limit) || null };
    const { id } = await read(
      api.POST("/api/v1/workflows/{name}/evaluations", { params: { path: { name } }, body }),
    );
    await navigate(`/evaluations/${id}`);
  }
  return (
    <FormDialog
      title={words.new}
      action={words.start}
      disabled={!trigger}
      onSubmit={start}
      onClose={onClose}
    >
      <Field label={runWords.workflow}>
        <select
          value={name}
          onChange={(event) => choose({ name: event.target.value, draft: true, trigger: "" })}
        >
          {names.map((each) => (
            <option key={each}>{each}</option>
          ))}
        </select>
      </Field>
      <Field label={words.version}>
        <select
          value={draft ? "draft" : "published"}
          onChange={(event) => choose({ ...chosen, draft: event.target.value === "draft" })}
        >
          <option value="draft">{words.draft}</option>
          {query.data?.version && (
            <option value="published">{words.published(query.data.version)}</option>
          )}
        </select>
      </Field>
      {triggers.length > 1 && (
        <Field label={words.trigger}>
          <select
            value={trigger}
            onChange={(event) => choose({ ...chosen, trigger: event.target.value })}
          >
            {triggers.map((each) => (
              <option key={each}>{each}</option>
            ))}
          </select>
        </Field>
      )}
      <Field label={words.label} hint={words.labelHint}>
        <input name="label" autoComplete="off" />
      </Field>
      <Field label={words.limit}>
        <input name="limit" type="number" min={1} />
      </Field>
      {name && (
        <Loaded query={query}>{(data) => <Effects of={data.triggers[trigger ?? ""]} />}</Loaded>
      )}
    </FormDialog>
  );
}

function Effects({ of: trigger }: { of?: Nodes[string] }) {
  const words = useWords();
  if (!trigger) return <p className="callout warn">{words.noTrigger}</p>;
  const real = idsOf(trigger.really_run);
  return (
    <p className={real.length ? "callout warn" : "callout"}>
      {words.table} <code>{String(trigger.table ?? "")}</code>.{" "}
      {real.length ? words.reallyRun(real.join(", ")) : words.simulated}
    </p>
  );
}
