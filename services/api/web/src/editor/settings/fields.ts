/** Converts a list of named fields to and from a JSON Schema and an `output_format`'s `fields`. */

import { isRecord } from "../../api/json";

export const TYPES = ["str", "num", "int", "bool", "enum", "obj", "arr"] as const;

export type Shape = {
  type: (typeof TYPES)[number];
  description?: string;
  values?: (string | number)[];
  fields?: Field[];
  items?: Shape;
  /** Keywords that the builder does not show, and keeps. */
  rest?: Record<string, unknown>;
  /** What it was read from, and the type that it had there. */
  origin?: { type: Shape["type"]; written: unknown };
};

export type Field = Shape & { name: string; required: boolean };

/** A way to write fields in the file. `read` gives undefined for what fields cannot say. */
export type Notation = {
  types: readonly Shape["type"][];
  read: (value: unknown) => Field[] | undefined;
  write: (fields: Field[], before: unknown) => unknown;
};

const JSON_TYPES = {
  str: "string",
  num: "number",
  int: "integer",
  bool: "boolean",
  obj: "object",
  arr: "array",
} as const;

class UnsupportedSchema extends Error {}

function assertSupported(holds: unknown): asserts holds {
  if (!holds) throw new UnsupportedSchema();
}

function tryRead(read: () => Field[] | undefined) {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof UnsupportedSchema)) throw error;
  }
}

function enumValues(values: unknown): (string | number)[] {
  assertSupported(Array.isArray(values));
  // They are typed on one line, between commas.
  const isPlain = (value: unknown) =>
    (typeof value === "number" && Math.abs(value) <= Number.MAX_SAFE_INTEGER) ||
    (typeof value === "string" && /^[^,\s]([^,\n]*[^,\s])?$/.test(value));
  assertSupported(values.every(isPlain));
  return values;
}

const namedFields = (fields: Field[] = []) => fields.filter((field) => field.name);

const isEqual = (one: unknown, other: unknown) => JSON.stringify(one) === JSON.stringify(other);

function withOrigin(shape: Shape, written: unknown): Shape {
  return { ...shape, origin: { type: shape.type, written } };
}

/** Writes a shape, leaving the keywords that did not change as their author wrote them. */
function preservingKeywords(
  shape: Shape,
  read: (given: unknown) => Shape,
  write: (shape: Shape) => object,
) {
  const { origin } = shape;
  // Its other keywords are about the type that it had, and come back with it.
  if (origin?.type !== shape.type) return write({ ...shape, rest: undefined });
  const was = read(origin.written);
  const [before, after] = [write(was), write(shape)] as Record<string, unknown>[];
  if (isEqual(before, after)) return origin.written;
  if (!isRecord(origin.written) || !isEqual(was.values, shape.values)) return after;
  const changed = Object.keys({ ...before, ...after })
    .filter((key) => !isEqual(before?.[key], after?.[key]))
    .map((key) => [key, after?.[key]]);
  return { ...origin.written, ...Object.fromEntries(changed) };
}

const fromSchema = (schema: unknown): Shape => withOrigin(readSchema(schema), schema);
const toSchema = (shape: Shape): unknown => preservingKeywords(shape, readSchema, writeSchema);
const fromShape = (given: unknown): Shape => withOrigin(readShape(given), given);
const toShape = (shape: Shape): unknown => preservingKeywords(shape, readShape, writeShape);

function readSchema(schema: unknown): Shape {
  assertSupported(isRecord(schema));
  const { type: given, description, enum: values, properties, required, items, ...rest } = schema;
  assertSupported(description === undefined || typeof description === "string");
  if (values) return { type: "enum", description, values: enumValues(values), rest };
  const type = TYPES.find((each) => each !== "enum" && JSON_TYPES[each] === given);
  assertSupported(type);
  if (type === "arr") return { type, description, items: fromSchema(items), rest };
  if (type !== "obj") return { type, description, rest };
  const [all, needed] = [properties ?? {}, required ?? []];
  assertSupported(
    isRecord(all) && Array.isArray(needed) && needed.every((name) => Object.hasOwn(all, name)),
  );
  const fields = Object.entries(all).map(([name, each]) => ({
    ...fromSchema(each),
    name,
    required: needed.includes(name),
  }));
  return { type, description, fields, rest };
}

function writeSchema({ type, description, values = [], fields, items, rest }: Shape): object {
  const about = { ...(description && { description }), ...rest };
  if (type === "enum") {
    const isText = values.every((value) => typeof value === "string");
    return { ...(isText && { type: "string" }), enum: values, ...about };
  }
  if (type === "arr") return { type: "array", items: toSchema(items ?? { type: "str" }), ...about };
  if (type !== "obj") return { type: JSON_TYPES[type], ...about };
  const required = [
    ...new Set(namedFields(fields).flatMap((each) => (each.required ? each.name : []))),
  ];
  const properties = Object.fromEntries(
    namedFields(fields).map((each) => [each.name, toSchema(each)]),
  );
  return { type: "object", properties, ...(required.length > 0 && { required }), ...about };
}

const asObject = (schema: unknown) => {
  assertSupported(schema == null || isRecord(schema));
  return fromSchema({ type: "object", ...schema });
};

export const JSON_SCHEMA: Notation = {
  types: TYPES,
  read: (schema) => tryRead(() => asObject(schema).fields),
  write: (fields, before) => {
    const shape = { ...asObject(before), fields };
    return before == null ? writeSchema(shape) : toSchema(shape);
  },
};

function readShape(given: unknown): Shape {
  const shape = typeof given === "string" ? { type: given } : given;
  assertSupported(isRecord(shape));
  const { type: written, description, values, fields, items, name, required, ...rest } = shape;
  const type = FIELDS.types.find((each) => each === written);
  assertSupported(type && (description === undefined || typeof description === "string"));
  const about = { type, description, rest };
  if (type === "enum") return { ...about, values: enumValues(values ?? []) };
  if (type === "obj") return { ...about, fields: fromFields(fields) };
  if (type !== "arr") return about;
  return { ...about, items: fromShape(items ?? (fields && { type: "obj", fields })) };
}

function fromFields(fields: unknown): Field[] {
  const all = fields ?? [];
  assertSupported(Array.isArray(all));
  return all.map((each) => {
    assertSupported(isRecord(each) && typeof each.name === "string");
    return { ...fromShape(each), name: each.name, required: each.required !== false };
  });
}

function writeShape({ type, description, values = [], fields, items, rest }: Shape): object {
  return {
    type,
    ...(description && { description }),
    ...(type === "enum" && { values }),
    ...(type === "obj" && { fields: toFields(fields) }),
    ...(type === "arr" && { items: toShape(items ?? { type: "str" }) }),
    ...rest,
  };
}

function toFields(fields?: Field[]): object[] {
  return namedFields(fields).map(({ name, required, ...shape }) => {
    const { required: said, ...written } = toShape(shape) as Record<string, unknown>;
    const says = !required || said === true;
    return Object.assign({ name }, written, { name }, says && { required });
  });
}

/** True if two fields have the same name. A JSON Schema would keep only one of them. */
export function hasDuplicateNames({ fields = [], items }: Partial<Shape>): boolean {
  const names = new Set(fields.map((field) => field.name));
  return (
    names.size < fields.length ||
    fields.some(hasDuplicateNames) ||
    Boolean(items && hasDuplicateNames(items))
  );
}

export const FIELDS: Notation = {
  types: TYPES.filter((type) => type !== "int"),
  read: (fields) => tryRead(() => fromFields(fields)),
  write: (fields) => toFields(fields),
};
