/** The kinds of connection that the server has installed, and the fields that each one takes. */
import { queryOptions, useQuery } from "@tanstack/react-query";
import { api, read, type Schemas } from "../api/client";
import { controlKindOf, resolveSchema, type Schema } from "../editor/settings/schema";

type FieldSchema = Schema & {
  minimum?: number;
  maximum?: number;
  writeOnly?: boolean;
  "x-address"?: boolean;
  "x-advanced"?: boolean;
  "x-bound-to-address"?: boolean;
  "x-labels"?: Record<string, string>;
  "x-multiline"?: boolean;
};

/** `lines` is a list of texts, one a line. Any other list or map is typed as `json`. */
export type Control = "text" | "number" | "switch" | "choice" | "lines" | "json";

export type KindField = {
  name: string;
  label: string;
  schema: FieldSchema;
  control: Control;
  required: boolean;
  isSecret: boolean;
  /** Changing it drops the connection's secrets and its allowance. */
  isAddress: boolean;
};

export type ConnectionKind = {
  provider: string;
  title: string;
  description?: string;
  fields: KindField[];
  servesModels: boolean;
  isTestable: boolean;
};

function controlOf(schema: Schema): Control {
  const kind = controlKindOf(schema);
  if (kind === "text" || kind === "number" || kind === "switch" || kind === "choice") return kind;
  return schema.type === "array" && schema.items?.type === "string" ? "lines" : "json";
}

export function readKind({ provider, title, schema }: Schemas["ConnectionType"]): ConnectionKind {
  const { properties = {}, required = [], description, $defs = {} } = schema as Schema;
  const fields = Object.entries(properties).map(([name, given]): KindField => {
    const field: FieldSchema = resolveSchema(given, $defs);
    return {
      name,
      label: field.title ?? name,
      schema: field,
      control: controlOf(field),
      required: required.includes(name),
      isSecret: field.writeOnly === true,
      isAddress: field["x-address"] === true,
    };
  });
  const servesModels = schema["x-models"] === true;
  const isTestable = schema["x-testable"] !== false;
  return { provider, title, description, fields, servesModels, isTestable };
}

export const kindsQuery = queryOptions({
  queryKey: ["connection-kinds"],
  staleTime: 60_000,
  queryFn: async () => (await read(api.GET("/api/v1/connection-kinds"))).items.map(readKind),
});

export const useConnectionKinds = () => useQuery(kindsQuery);
