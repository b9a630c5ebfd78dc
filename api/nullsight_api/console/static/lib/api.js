// The public REST API. Addresses are relative, so the console also works under a proxy's path.

import { h } from "./dom.js";
import { session } from "./session.js";

export const SERVER = new URL(".", location.href).href.replace(/\/$/, "");

class ApiError extends Error {
  /** `status` is 0 if there was no answer. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// A browser does not say which.
const UPLOAD_FAILED = "The upload failed: the server is out of reach, or a file has changed or is a folder.";

const unreachable = () => new ApiError(0, "The server is out of reach.");

/** A tag for templates: v1`jobs/${id}` keeps each value within its segment. */
export const v1 = (texts, ...values) => `v1/${String.raw({ raw: texts }, ...values.map(encodeURIComponent))}`;

/** A list repeats its name, and an empty value is left out. */
export function withQuery(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  const text = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")).toString();
  return text ? `${path}?${text}` : path;
}

// A seed may have more digits than a JavaScript number holds.
const parse = (text) => JSON.parse(text.replace(/"seed":(\d{16,})/g, '"seed":"$1"'));

function refusal(status, body, key) {
  if (status === 401 && key === session.key) session.forget("The server no longer accepts your key.");
  try {
    return new ApiError(status, JSON.parse(body).detail.toString());
  } catch {
    return new ApiError(status, `The server answered with status ${status}.`); // a proxy's own page
  }
}

export async function request(path, { query, key = session.key, headers, ...options } = {}) {
  const sending = fetch(withQuery(path, query), {
    ...options,
    headers: { ...headers, Authorization: `Bearer ${key}` },
  });
  const reply = await sending.catch((error) => Promise.reject(options.signal?.aborted ? error : unreachable()));
  if (!reply.ok) throw refusal(reply.status, await reply.text(), key);
  return reply;
}

export const get = async (path, options) => parse(await (await request(path, options)).text());

export const remove = (path) => request(path, { method: "DELETE" });

/** Every item of a paged list. */
export async function getAll(path) {
  const items = [];
  let cursor;
  do {
    const page = await get(path, { query: { limit: 200, cursor } });
    items.push(...page.items);
    cursor = page.next;
  } while (cursor != null);
  return items;
}

/** Send a form, or anything else as JSON. Unlike fetch, XMLHttpRequest tells how much has gone up. */
export function post(path, body, onProgress) {
  return new Promise((resolve, reject) => {
    const { key } = session;
    const call = new XMLHttpRequest();
    call.open("POST", path);
    call.setRequestHeader("Authorization", `Bearer ${key}`);
    call.upload.onprogress = ({ loaded, total }) => onProgress?.(loaded / total);
    call.onerror = () => reject(body instanceof FormData ? new ApiError(0, UPLOAD_FAILED) : unreachable());
    call.onload = () => (call.status < 300 ? resolve(call.response) : reject(refusal(call.status, call.response, key)));
    if (!(body instanceof FormData)) call.setRequestHeader("Content-Type", "application/json");
    call.send(body instanceof FormData ? body : JSON.stringify(body));
  }).then(parse);
}

/** A link cannot carry the key, so the file is fetched first and saved from memory. */
export async function download(path, name, query) {
  const href = URL.createObjectURL(await (await request(path, { query })).blob());
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
