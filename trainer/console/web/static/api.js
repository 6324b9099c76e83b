// Asking the console.

const POLL_MS = 1000;
const SLOWEST_POLL_MS = 3000;
const READ_TIMEOUT_MS = 10000;

export function query(values) {
  return new URLSearchParams(Object.entries(values).filter(([, value]) => value != null && value !== "")).toString();
}

async function request(path, options) {
  let response;
  try {
    response = await fetch(`api/${path}`, options);
  } catch {
    throw new Error("The console does not answer. Check that it runs.");
  }
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  const message = error ?? `The console failed (${response.status}). Its terminal says why.`;
  throw refusal(message, response.status);
}

export async function get(path, values = {}) {
  return (await request(`${path}?${query(values)}`, { signal: AbortSignal.timeout(READ_TIMEOUT_MS) })).json();
}

export async function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  return (await request(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

export async function upload(path, values, file) {
  const headers = { "Content-Type": "application/octet-stream" };
  return (await request(`${path}?${query(values)}`, { method: "PUT", headers, body: file })).json();
}

/** A picture, and the JSON that came with it in the header X-Meters. */
export async function getMetered(path) {
  const response = await request(path, { signal: AbortSignal.timeout(READ_TIMEOUT_MS) });
  return [await createImageBitmap(await response.blob()), JSON.parse(response.headers.get("X-Meters"))];
}

/** Have the browser save a file. */
export function download(path, values) {
  Object.assign(document.createElement("a"), { href: `api/${path}?${query(values)}`, download: "" }).click();
}

export const refusal = (message, status = 400) => Object.assign(new Error(message), { status });

/** Whether the console answered, and said no. */
export const isRefusal = (error) => error.status >= 400 && error.status < 500;

/** Run `work` now and every second, until `signal` aborts. Work that is slow is repeated less often. */
export async function poll(signal, work) {
  while (!signal.aborted) {
    const started = performance.now();
    await work().catch((error) => console.warn(error.message)); // the alarm bar says when the console is away
    const pause = Math.min(Math.max(POLL_MS, 5 * (performance.now() - started)), SLOWEST_POLL_MS);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}
