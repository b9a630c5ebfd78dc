// NumPy files of real numbers, as the server writes them.

import { request } from "./api.js";

const TYPES = {
  b1: Uint8Array,
  u1: Uint8Array,
  i1: Int8Array,
  u2: Uint16Array,
  i2: Int16Array,
  u4: Uint32Array,
  i4: Int32Array,
  u8: BigUint64Array,
  i8: BigInt64Array,
  f4: Float32Array,
  f8: Float64Array,
};

/** { shape, values }, with the values in row-major order. Null for a type or an order that is not drawn here. */
export async function getArray(path, options) {
  const buffer = await (await request(path, options)).arrayBuffer();
  const start = 10 + new DataView(buffer).getUint16(8, true);
  const header = new TextDecoder().decode(buffer.slice(10, start));
  const Type = TYPES[/'descr': '[<|](\w+)'/.exec(header)?.[1]];
  if (!Type || header.includes("'fortran_order': True")) return null;
  const shape = /'shape': \((.*?)\)/.exec(header)[1].match(/\d+/g).map(Number);
  const values = new Type(buffer, start);
  return { shape, values: Type === Float32Array ? values : Float32Array.from(values, Number) };
}
