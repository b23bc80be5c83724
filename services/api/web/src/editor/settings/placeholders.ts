/** Lists the placeholders that make sense in a node's settings, the likeliest first. */
import { isRecord } from "../../api/json";
import { getOwn } from "../links";
import { sampleFailure } from "../testPanel/failedRun";
import { type Nodes, nextOf, usesOf, type WorkflowNode } from "../workflow";

type Table = { name: string; columns: string[] };

const ALWAYS = ["last_output", "last_output_parsed.", "event.body.", "event.headers."];
const SCHEDULE_TIMES = ["event.scheduled_at", "event.last_success_at", "event.previous_at"];
const FAILURE = { ...sampleFailure([]), tags: {} };
const RARE = ["event.query.", "run.id", "run.started_at", "run.usage"];

export function usersOf(nodes: Nodes, id: string): string[] {
  const uses = (node: WorkflowNode) => Object.values(usesOf(node)).flat().includes(id);
  return Object.entries(nodes).flatMap(([other, node]) => (uses(node) ? other : []));
}

/**
 * The nodes that run before a node. The nearest first. A resource sees what the nodes that use it
 * see.
 */
function upstreamOf(nodes: Nodes, id: string): string[] {
  const found = new Set<string>();
  const reached = new Set([id, ...usersOf(nodes, id)]);
  const links = Object.entries(nodes).map(
    ([from, node]) => [from, Object.values(nextOf(node)).flat()] as const,
  );
  for (const each of reached) {
    for (const [from, targets] of links) {
      if (targets.includes(each)) reached.add(from) && found.add(from);
    }
  }
  return [...found];
}

function step(key: string): string {
  return /^[^.[\]{}?"\s]+$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
}

function paths(entries: [string, unknown][], below: (value: unknown) => string[]): string[] {
  return entries.flatMap(([key, value]) => ["", ...below(value)].map((end) => step(key) + end));
}

const inValue = (value: unknown): string[] =>
  isRecord(value) ? paths(Object.entries(value), inValue) : [];

const inSchema = (schema: unknown): string[] =>
  isRecord(schema) && isRecord(schema.properties)
    ? paths(Object.entries(schema.properties), inSchema)
    : [];

function inFields(shape: unknown): string[] {
  if (!isRecord(shape) || shape.type === "arr" || !Array.isArray(shape.fields)) return [];
  const fields = shape.fields.filter(isRecord);
  return paths(
    fields.map((field) => [String(field.name), field]),
    inFields,
  );
}

const IN_SQL_RESULT = [
  ".rows",
  ".rows[0].",
  ".row_count",
  ".columns",
  ".truncated",
  ".affected_rows",
];
const IN_STORE_RESULT: Record<string, string[]> = {
  get: [".value", ".found"],
  add: [".added", ".value"],
  delete: [".deleted"],
};

function parsedOf(nodes: Nodes, node: WorkflowNode): string[] {
  if (node.type === "classify") return [".classification"];
  if (node.type === "sql") return [...IN_SQL_RESULT, ""];
  if (node.type === "store")
    return [...(getOwn(IN_STORE_RESULT, String(node.operation ?? "get")) ?? [".value"]), ""];
  if (node.type === "transform") return inValue(node.value);
  const format = getOwn(nodes, usesOf(node).output?.[0] ?? "");
  if (format) return [...inFields(format), ...inSchema(format.schema), ""];
  return node.type === "agent" ? [] : [""];
}

function responseOf(node: WorkflowNode): string[] {
  if (node.type !== "http" && node.type !== "api_call") return [];
  return [".status", ".headers.", ...(node.paginate ? [".paging.more", ".paging.last"] : [])];
}

/** What `fail_when` can read besides. */
export const RESPONSE_PLACEHOLDERS = [
  "response.parsed.",
  "response.status",
  "response.raw",
  "response.headers.",
];

export function placeholdersOf(nodes: Nodes, id: string, tables: Table[] = []): string[] {
  const before = upstreamOf(nodes, id).map((each) => [each, nodes[each] as WorkflowNode] as const);
  const under = (root: string, ends: string[]) => ends.map((end) => root + end);
  const known = before.flatMap(([each, node]) => {
    if (node.type === "set_state") return under("state", inValue(node.values));
    if (node.type === "split") return ["item.index"];
    const times = node.type === "schedule" ? SCHEDULE_TIMES : [];
    const parsed = under(".parsed", parsedOf(nodes, node));
    const table =
      node.type === "evaluation_trigger"
        ? tables.find(({ name }) => name === node.table)
        : undefined;
    return [
      ...times,
      ...under("event.body", node.type === "run_failed" ? inValue(FAILURE) : []),
      ...under("event.body", table?.columns.map(step) ?? []),
      ...under("event.body", [...inSchema(node.input_schema), ...inValue(node.payload)]),
      ...under(`outputs${step(each)}`, [".raw", ...parsed, ...responseOf(node)]),
    ];
  });
  const args = under("args", inSchema(getOwn(nodes, id)?.parameters));
  return [...new Set([...args, "input", ...known, ...ALWAYS, ...RARE])];
}
