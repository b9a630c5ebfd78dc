// Values as people read them.

export const NONE = "–";

export function number(value, digits = 3) {
  if (!Number.isFinite(value)) return NONE;
  const size = Math.abs(value);
  const isPlain = size === 0 || (size >= 1e-4 && size < 1e7);
  const rounded = size >= 10 ** digits && isPlain ? Math.round(value) : Number(value.toPrecision(digits));
  return (isPlain ? String(rounded) : rounded.toExponential()).replace(/^-/, "−");
}

export const count = (value) => Math.round(value).toLocaleString("en");

export const decibels = (value) => (value == null ? NONE : `${value.toFixed(2)} dB`);

export const percent = (value, digits = 0) => `${(100 * value).toFixed(digits)}%`;

export const shape = (sizes) => sizes.join(" × ");

export function bytes(size) {
  const power = Math.min(Math.floor(Math.log10(size || 1) / 3), 3);
  return `${number(size / 1000 ** power)} ${["B", "kB", "MB", "GB"][power]}`;
}

export function duration(seconds) {
  if (seconds < 60) return `${seconds.toFixed(seconds < 1 ? 2 : seconds < 10 ? 1 : 0)} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60
    ? `${minutes} min ${Math.floor(seconds % 60)} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function moment(text) {
  const date = new Date(text);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return date.toLocaleString(undefined, { year, month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
}

/** "kernel_center" as "Kernel center". */
export const title = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

/** Any JSON value, on one line. */
export function plain(value) {
  if (value == null) return NONE;
  if (typeof value === "number") return number(value, 4);
  if (typeof value !== "object") return String(value);
  const inner = (item) => (item?.constructor === Object ? `(${plain(item)})` : plain(item));
  if (Array.isArray(value)) return value.map(inner).join(", ");
  const pairs = Object.entries(value).map(([name, item]) => `${name.replaceAll("_", " ")} ${inner(item)}`);
  return pairs.join(", ") || NONE;
}

/** The server's messages start in lower case, and often with a field's name, which stays as it is. */
export const sentence = (text) =>
  (/^[\w.]+:/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1)) + (/[.?!]$/.test(text) ? "" : ".");
