// The server's own description of its requests. Forms are made from it, so they cannot fall behind.

import { get } from "../lib/api.js";

let schemas;

/** { request, kinds, options }: the schema of a reconstruction, of each operator, and of each method's options. */
export async function loadSchema() {
  schemas ??= (await get("openapi.json")).components.schemas;
  const request = schemas.ReconstructionRequest;
  const options = Object.entries(request["x-options"]).map(([method, schema]) => [method, resolve(schema)]);
  const union = variantsOf(request.properties.operator).find((variant) => variant.discriminator);
  return { request, kinds: kindsOf(union), options: Object.fromEntries(options) };
}

const resolve = (schema) => (schema.$ref ? schemas[schema.$ref.split("/").pop()] : schema);

/** The forms that a value may take, other than null. */
export const variantsOf = (schema) => (schema.anyOf ?? [schema]).map(resolve).filter(({ type }) => type !== "null");

/** The members of a union by their `kind`, in the server's order. */
export const kindsOf = (union) =>
  Object.fromEntries(union.oneOf.map(resolve).map((schema) => [schema.properties.kind.default, schema]));
