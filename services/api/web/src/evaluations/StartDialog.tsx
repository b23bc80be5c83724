import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useNavigate } from "react-router";
import { api, read } from "../api/client";
import { LIVE_QUERY } from "../api/queries";
import { idsOf, type Nodes } from "../editor/workflow";
import { nodesIn, parse, sourceError } from "../editor/yamlDocument";
import { useWorkflowNames } from "../runs/common";
import { useMessages as useRunMessages } from "../runs/messages";
import { Field } from "../ui/controls";
import { FormDialog } from "../ui/dialogs";
import { QueryResult } from "../ui/states";
import { useMessages } from "./messages";
import type { Evaluation } from "./summary";

const MAX_ROWS = 2 ** 31 - 1;

function triggersIn(source: string): Nodes {
  const document = parse(source);
  const nodes = Object.entries(sourceError(document) ? {} : nodesIn(document));
  return Object.fromEntries(nodes.filter(([, node]) => node.type === "evaluation_trigger"));
}

/** A version's number, the draft, or the copy that an earlier evaluation keeps. */
type Version = number | "draft" | "copy";

async function fetchSource(name: string, version: Version, evaluation = "") {
  const { source } = await read<{ source: string }>(
    version === "draft"
      ? api.GET("/api/v1/workflows/{name}", { params: { path: { name } } })
      : version === "copy"
        ? api.GET("/api/v1/evaluations/{evaluation}/source", { params: { path: { evaluation } } })
        : api.GET("/api/v1/workflows/{name}/versions/{version}", {
            params: { path: { name, version } },
          }),
  );
  return { source, triggers: triggersIn(source) };
}

function usePublishedVersion(name: string) {
  return useQuery({
    queryKey: ["evaluation-published", name],
    queryFn: () => read(api.GET("/api/v1/workflows/{name}", { params: { path: { name } } })),
    enabled: Boolean(name),
    ...LIVE_QUERY,
  }).data?.version;
}

/**
 * The options that an evaluation was started with or, if it did not record them, what it ran on.
 */
function choicesOf({ workflow, version, trigger, table, rows, options }: Evaluation): Choices {
  const { draft, ...asked } = options ?? { draft: false, table, limit: rows };
  return { name: workflow, version: version ?? (draft ? "draft" : "copy"), trigger, ...asked };
}

type Choices = {
  name?: string;
  version: Version;
  trigger?: string;
  table?: string | null;
  limit?: number | null;
};

type Props = { suggested?: string; previous?: Evaluation; onClose: () => void };

/**
 * The dialog that starts an evaluation. With `previous`, it begins with that evaluation's choices.
 */
export function StartDialog({ suggested, previous, onClose }: Props) {
  const messages = useMessages();
  const runMessages = useRunMessages();
  const navigate = useNavigate();
  const names = useWorkflowNames();
  const first: Choices = previous ? choicesOf(previous) : { name: suggested, version: "draft" };
  const [chosen, choose] = useState(first);
  const { name = names[0] ?? "", version } = chosen;
  const published = usePublishedVersion(name);
  const query = useQuery({
    queryKey: ["evaluation-source", name, version, previous?.id],
    queryFn: () => fetchSource(name, version, previous?.id),
    enabled: Boolean(name),
    // What it says of writes must be of the workflow as it is now.
    gcTime: 0,
    ...LIVE_QUERY,
  });
  const triggers = query.data?.triggers ?? {};
  const ids = Object.keys(triggers);
  const trigger = ids.find((id) => id === chosen.trigger) ?? ids[0];
  const ownTable = String(triggers[trigger ?? ""]?.table ?? "");
  const table = chosen.table ?? ownTable;
  const versions = new Set<Version>(["draft", published ?? "draft", first.version, version]);

  async function start({ label, limit }: Record<string, string>) {
    const body = {
      draft: version === "draft",
      version: typeof version === "number" ? version : null,
      source: version === "copy" ? query.data?.source : null,
      trigger,
      table: table === ownTable ? null : table,
      label: label?.trim() || null,
      limit: Number(limit) || null,
    };
    const { id } = await read(
      api.POST("/api/v1/workflows/{name}/evaluations", { params: { path: { name } }, body }),
    );
    await navigate(`/evaluations/${id}`);
  }
  function titleOf(each: Version) {
    if (typeof each !== "number") return messages[each];
    return each === published ? messages.published(each) : messages.earlier(each);
  }
  return (
    <FormDialog
      title={previous ? messages.again : messages.new}
      action={messages.start}
      disabled={!trigger}
      onSubmit={start}
      onClose={onClose}
    >
      {!previous && (
        <SelectField
          label={runMessages.workflow}
          options={name ? [...names, name] : []}
          value={name}
          onChange={(name) => choose({ name, version: "draft" })}
        />
      )}
      <SelectField
        label={messages.version}
        options={[...versions]}
        titleOf={titleOf}
        value={version}
        onChange={(version) => choose({ ...chosen, version })}
      />
      {trigger && ids.length > 1 && (
        <SelectField
          label={messages.trigger}
          options={ids}
          value={trigger}
          onChange={(trigger) => choose({ ...chosen, trigger })}
        />
      )}
      {trigger && first.table && first.table !== ownTable && (
        <SelectField
          label={messages.table}
          options={[first.table, ownTable]}
          value={table}
          onChange={(table) => choose({ ...chosen, table })}
        />
      )}
      <Field label={messages.label} hint={messages.labelHint}>
        <input name="label" autoComplete="off" />
      </Field>
      <Field label={messages.limit}>
        <input name="limit" type="number" min={1} max={MAX_ROWS} defaultValue={first.limit ?? ""} />
      </Field>
      {name && (
        <QueryResult query={query}>
          {() => <SideEffectsNotice of={triggers[trigger ?? ""]} table={table} />}
        </QueryResult>
      )}
    </FormDialog>
  );
}

type SelectFieldProps<Option> = {
  label: string;
  options: Option[];
  titleOf?: (option: Option) => string;
  value: Option;
  onChange: (option: Option) => void;
};

function SelectField<Option extends string | number>(props: SelectFieldProps<Option>) {
  const { label, titleOf = String, value, onChange } = props;
  const options = [...new Set(props.options)];
  return (
    <Field label={label}>
      <select
        value={value}
        onChange={({ target }) => onChange(options[target.selectedIndex] ?? value)}
      >
        {options.map((each) => (
          <option key={each} value={each}>
            {titleOf(each)}
          </option>
        ))}
      </select>
    </Field>
  );
}

function SideEffectsNotice({ of: trigger, table }: { of?: Nodes[string]; table: string }) {
  const messages = useMessages();
  if (!trigger) return <p className="callout warn">{messages.noTrigger}</p>;
  const real = idsOf(trigger.really_run);
  return (
    <p className={real.length ? "callout warn" : "callout"}>
      {messages.table} <code>{table}</code>.{" "}
      {real.length ? messages.reallyRun(real.join(", ")) : messages.simulated}
    </p>
  );
}
