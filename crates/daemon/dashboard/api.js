// The daemon's HTTP API, as this tab's session uses it.

/** The session has ended, or there never was one. */
export class SignedOut extends Error {}

/**
 * @param {string} path
 * @param {RequestInit} [init]
 */
async function request(path, init) {
  const headers = { authorization: `Bearer ${sessionStorage.getItem("session")}` };
  const response = await fetch(path, { headers, ...init }).catch(() => {
    throw new Error("The daemon does not answer. `meshnode dashboard` starts it.");
  });
  if (response.status === 401) throw new SignedOut("Run `meshnode dashboard` to sign in.");
  if (response.ok) return response;
  const { message, hint } = (await response.json()).error;
  throw new Error(hint ? `${message}: ${hint}` : message);
}

/**
 * Trades a link's code for a session. A cookie would also go to every other port of this host.
 * @param {string} code
 */
export async function signIn(code) {
  const response = await request("/dashboard/session", { method: "POST", headers: { authorization: `Bearer ${code}` } });
  sessionStorage.clear();
  sessionStorage.setItem("session", (await response.json()).session);
}

/** @param {Input} input */
function query(input) {
  const pairs = Object.entries({ agent: sessionStorage.getItem("agent"), ...input });
  return new URLSearchParams(pairs.flatMap(([name, value]) => (value == null ? [] : [[name, String(value)]])));
}

/**
 * Runs an operation that changes nothing.
 * @template {keyof Outputs} Name
 * @param {Name} name
 * @param {Input} [input]
 * @returns {Promise<Outputs[Name]>}
 */
export async function read(name, input = {}) {
  const response = await request(`/api/v1/${name}?${query(input)}`);
  const output = await response.json();
  if (output instanceof Object) cuts.set(output, Number(response.headers.get("meshnode-left-out")));
  return output;
}

/** @type {WeakMap<object, number>} */
const cuts = new WeakMap();

/** How many items the list in `output`, which `read` gave, leaves out. @param {object} output */
export const leftOut = (output) => cuts.get(output) ?? 0;

/**
 * @template {string} Name
 * @param {Name} name
 * @param {Input} input
 * @returns {Promise<Name extends keyof Outputs ? Outputs[Name] : unknown>}
 */
export async function call(name, input) {
  return (await request(`/api/v1/${name}?${query({})}`, { method: "POST", body: JSON.stringify(input) })).json();
}

/**
 * Calls `heard` once the stream is open and whenever it has news, until it ends.
 * @param {() => void} heard
 */
export async function follow(heard) {
  const reader = (await request("/api/v1/stream")).body?.getReader();
  while (reader && !(await reader.read()).done) heard();
}
