// Where data comes from: the server, or the report's own file.

export const embedded = JSON.parse(document.getElementById("data").textContent);

// A new tab gets the token from one that is open. A cookie would reach every other local port, and
// localStorage would hand it to whatever next listens on this one.
function takeToken() {
  const tabs = new BroadcastChannel("token");
  let token = new URLSearchParams(location.search).get("token");
  if (token) history.replaceState(null, "", location.pathname + location.hash);
  const keep = () => {
    try {
      if (token) sessionStorage.setItem("token", token);
      token = sessionStorage.getItem("token");
    } catch {
      // Storage is off, so a reload will need the address again.
    }
  };
  keep();
  const arrived = new Promise((resolve) => {
    tabs.onmessage = ({ data }) => {
      if (!data) return token && tabs.postMessage(token);
      token ??= data;
      keep();
      resolve();
    };
    if (token) return resolve();
    tabs.postMessage(null);
    setTimeout(resolve, 2000);
  });
  return () => arrived.then(() => token);
}

const currentToken = embedded ? null : takeToken();

// A browser drops `.` and `..` from a path. The server ignores the space.
const segment = (name) => encodeURIComponent(/^\.\.?$/.test(name) ? `${name} ` : name);
const apiPath = (parts, query = {}) => `${["/api/runs", ...parts.map(segment)].join("/")}?${new URLSearchParams(query)}`.replace(/\?$/, "");

async function call(path, { headers, ...options } = {}) {
  let response;
  try {
    response = await fetch(path, { ...options, headers: { Authorization: `Bearer ${await currentToken()}`, ...headers } });
  } catch {
    throw { cause: "The server is not responding.", hint: "Start it again with `rootrun serve`.", offline: true };
  }
  if (response.ok) return response;
  if (response.status === 401) throw { cause: "This page needs its token.", hint: "Open the address that `rootrun serve` printed. Links then work in new tabs, as long as one tab stays open." };
  throw await response.json().catch(() => ({ cause: `The server answered ${response.status}.`, hint: "The server's terminal may show the reason." }));
}

export const getJson = async (parts, query) => (await call(apiPath(parts, query))).json();

export const send = (method, parts, body, query) =>
  call(apiPath(parts, query), { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

// Returns null for a part that did not fit in the report.
export async function load(run, part, id, query) {
  if (embedded) return id === undefined ? (embedded[part] ?? null) : Object.hasOwn(embedded[part], id) ? embedded[part][id] : null;
  const path = { node: ["nodes", id], transcript: ["nodes", id, "transcript"], commit: ["commits", id] }[part];
  return getJson([run, ...(path ?? [part])], query);
}

// Runs until the signal aborts. EventSource would do this, but cannot send the token as a header.
export async function followEvents(run, last, signal, { onEvent, connected }) {
  while (!signal.aborted) {
    try {
      const response = await call(apiPath([run, "events"]), { signal, headers: { "Last-Event-ID": last } });
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      connected(true);
      for (let rest = "", read; !(read = await reader.read()).done; ) {
        const blocks = (rest + read.value).split("\n\n");
        rest = blocks.pop();
        for (const block of blocks) last = /^id: (.*)/.exec(block)?.[1] ?? last;
        if (blocks.some((block) => block.includes("data: "))) onEvent();
      }
    } catch {
      // Tried again below.
    }
    if (!signal.aborted) connected(false);
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}
