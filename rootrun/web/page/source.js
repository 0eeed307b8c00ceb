// Where data comes from: the server, or the report's own file.

export const embedded = JSON.parse(document.getElementById("data").textContent);

function takeToken() {
  const given = new URLSearchParams(location.search).get("token");
  if (given) history.replaceState(null, "", location.pathname + location.hash);
  try {
    if (given) sessionStorage.setItem("token", given);
    return sessionStorage.getItem("token");
  } catch {
    return given; // storage is off, so a reload will need the address again
  }
}

const authorization = embedded ? {} : { Authorization: `Bearer ${takeToken()}` };

export const apiPath = (...parts) => ["/api/runs", ...parts.map(encodeURIComponent)].join("/");

async function call(path, { headers, ...options } = {}) {
  let response;
  try {
    response = await fetch(path, { ...options, headers: { ...authorization, ...headers } });
  } catch {
    throw { cause: "The server is not responding.", hint: "Start it again with `rootrun serve`.", offline: true };
  }
  if (response.ok) return response;
  if (response.status === 401) throw { cause: "This page needs its token.", hint: "Open the address that `rootrun serve` printed." };
  throw await response.json().catch(() => ({ cause: `The server answered ${response.status}.`, hint: "The server's terminal may show the reason." }));
}

export const getJson = async (...parts) => (await call(apiPath(...parts))).json();

export const send = (method, parts, body) =>
  call(apiPath(...parts), { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

// Returns null for a part that did not fit in the report.
export async function load(run, part, id) {
  if (embedded) return id === undefined ? embedded[part] : Object.hasOwn(embedded[part], id) ? embedded[part][id] : null;
  if (id === undefined) return getJson(run, part);
  return part === "node" ? getJson(run, "nodes", id) : getJson(run, "nodes", id, part);
}

// Runs until the signal aborts. EventSource would do this, but cannot send the token as a header.
export async function followEvents(run, last, signal, { onEvent, connected }) {
  while (!signal.aborted) {
    try {
      const response = await call(apiPath(run, "events"), { signal, headers: { "Last-Event-ID": last } });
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
