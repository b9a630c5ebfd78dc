// From what was typed to a value. Text that is no number goes as it is, and the server says what is wrong with it.

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

const scalar = (text) => (NUMBER.test(text) && Math.abs(text) <= Number.MAX_SAFE_INTEGER ? Number(text) : text);

/** `list` allows several numbers, and `whole` says that they are integers. */
export function parseValue(name, text, { list, whole }) {
  if (!list) return scalar(text);
  if (text.startsWith("[")) {
    try {
      return JSON.parse(text);
    } catch {
      throw new Error(`${name}: the brackets do not hold a list like [[1, 2], [3, 4]]`);
    }
  }
  // In much of the world 1,5 is one number, and to read it as two would give a wrong result in silence.
  const parts = text.split(/,?\s+|;\s*/);
  if (!whole && parts.some((part) => /^[+-]?\d+,\d+$/.test(part))) {
    throw new Error(`${name}: write a decimal with a point, as in 1.5, and a list with spaces, as in 1, 5`);
  }
  const values = parts
    .flatMap((part) => part.split(","))
    .filter(Boolean)
    .map(scalar);
  if (values.length > 1 && values.some((value) => typeof value === "string")) {
    throw new Error(`${name}: expected numbers, with spaces between them`);
  }
  return values.length === 1 ? values[0] : values;
}
