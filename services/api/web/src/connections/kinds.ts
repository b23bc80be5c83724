/** The kinds of connection that the server has installed, and the fields that each one takes. */
import { queryOptions, useQuery } from "@tanstack/react-query";
import { api, read, type Schemas } from "../api/client";
import {
  controlKindOf,
  type Definitions,
  resolveSchema,
  type Schema,
} from "../editor/settings/schema";

type FieldSchema = Schema & {
  discriminator?: { propertyName: string };
  minimum?: number;
  maximum?: number;
  writeOnly?: boolean;
  "x-address"?: boolean;
  "x-advanced"?: boolean;
  "x-bound-to-address"?: boolean;
  "x-exact"?: boolean;
  "x-file"?: boolean;
  "x-labels"?: Record<string, string>;
  "x-multiline"?: boolean;
  "x-when"?: Record<string, unknown[]>;
};

/** `lines` is a list of texts, one a line. Any other list or map is typed as `json`. */
export type Control =
  "text" | "number" | "switch" | "choice" | "union" | "description" | "lines" | "json";

/** One choice of a union: that in which the key `tag` of the field `of` holds `value`. */
type Variant = { of: string; tag: string; value: string };

export type KindField = {
  /** With a dot inside a union, as in `auth.token_url`. `key` is its last part. */
  name: string;
  key: string;
  /** For a field inside a union. */
  variant?: Variant;
  /** For a union: the key that names its variant. */
  tag?: string;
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
  /** It has an API's description, and so operations. */
  isDescribed: boolean;
  /** How it carries an alert, unless it is a channel. */
  alertsBy?: "post" | "mail";
  /** Where a provider sends a person back, if the kind can ask for consent. */
  redirectUri?: string;
};

function controlOf(schema: FieldSchema): Control {
  if (schema["x-file"]) return "description";
  const kind = controlKindOf(schema);
  if (kind === "text" || kind === "number" || kind === "switch" || kind === "choice") return kind;
  return schema.type === "array" && schema.items?.type === "string" ? "lines" : "json";
}

function readFields(schema: Schema, definitions: Definitions, variant?: Variant): KindField[] {
  const { properties = {}, required = [] } = schema;
  return Object.entries(properties).flatMap(([key, given]) => {
    if (key === variant?.tag) return [];
    const resolved: FieldSchema = resolveSchema(given, definitions);
    const field: KindField = {
      name: variant ? `${variant.of}.${key}` : key,
      key,
      variant,
      label: resolved.title ?? key,
      schema: resolved,
      control: controlOf(resolved),
      required: required.includes(key),
      isSecret: resolved.writeOnly === true,
      isAddress: resolved["x-address"] === true,
    };
    const tag = !variant && resolved.discriminator?.propertyName;
    return tag ? readUnion(field, tag, definitions) : field;
  });
}

/** A menu of a union's variants, followed by the fields of each. */
function readUnion(field: KindField, tag: string, definitions: Definitions): KindField[] {
  const variants = (field.schema.anyOf ?? []).map(
    (each) => [String(each.properties?.[tag]?.const), each] as const,
  );
  const schema = {
    ...field.schema,
    enum: variants.map(([value]) => value),
    "x-labels": Object.fromEntries(variants.map(([value, each]) => [value, each.title ?? value])),
  };
  return [
    { ...field, tag, schema, control: "union" },
    ...variants.flatMap(([value, each]) =>
      readFields(each, definitions, { of: field.name, tag, value }),
    ),
  ];
}

/** A secret follows its user's name, and the fields of any choice that says what it is. */
function inFormOrder(fields: KindField[]): KindField[] {
  const last = fields.findLastIndex(
    ({ key, variant, schema }) => variant || schema["x-when"] || key === "username",
  );
  if (last < 0) return fields;
  const rank = (field: KindField) => {
    if ((field.isAddress && !field.variant) || field.control === "description") return 0;
    if (field.isSecret) return 2;
    return fields.indexOf(field) <= last ? 1 : 3;
  };
  return fields.toSorted((one, other) => rank(one) - rank(other));
}

export function readKind({ provider, title, schema }: Schemas["ConnectionType"]): ConnectionKind {
  const { description, $defs = {} } = schema as Schema;
  const listed = readFields(schema as Schema, $defs);
  return {
    provider,
    title,
    description,
    fields: inFormOrder(listed),
    servesModels: schema["x-models"] === true,
    isTestable: schema["x-testable"] !== false,
    isDescribed: listed.some((field) => field.control === "description"),
    alertsBy: schema["x-alerts"] as ConnectionKind["alertsBy"],
    redirectUri: schema["x-redirect-uri"] as string | undefined,
  };
}

export const kindsQuery = queryOptions({
  queryKey: ["connection-kinds"],
  staleTime: 60_000,
  queryFn: async () => (await read(api.GET("/api/v1/connection-kinds"))).items.map(readKind),
});

export const useConnectionKinds = () => useQuery(kindsQuery);

export type Preset = Schemas["Preset"];

export function usePresets() {
  return useQuery({
    queryKey: ["connection-presets"],
    staleTime: 60_000,
    queryFn: async () => (await read(api.GET("/api/v1/connection-presets"))).items,
  });
}
