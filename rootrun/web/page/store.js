// The page's data and current route, and the code that keeps both up to date.

import { embedded, followEvents, getJson, load } from "./source.js";

export const store = {
  route: {}, runs: [], listed: false, run: null, loaded: {}, error: null, offline: false, dialog: null,
  zoom: null, whole: false, stretch: 1, filter: "", only: "", draw: () => {},
};

export function update(changes) {
  Object.assign(store, changes);
  store.draw();
}

export const link = (place = {}) => `#${new URLSearchParams({ run: store.route.run, ...place })}`;

// Undefined while it loads.
export const loaded = (part, id) => store.loaded[JSON.stringify([part, id])];

function wanted({ tab, node, part }) {
  if (node !== undefined) return [["node", node], ...(part === "transcript" ? [[part, node]] : [])];
  return ["timeline", "council", "report"].includes(tab) ? [[tab, undefined]] : [];
}

let following = null, latestRefresh = 0, refreshTimer = null, restUntil = 0, behind = false;

export async function refresh() {
  const ticket = ++latestRefresh, began = performance.now(), name = store.route.run, keys = wanted(store.route);
  const changes = { error: null };
  try {
    changes.run = await load(name, "overview");
    const parts = await Promise.all(keys.map((key) => load(name, ...key)));
    changes.loaded = Object.fromEntries(keys.map((key, n) => [JSON.stringify(key), parts[n]]));
  } catch (error) {
    changes.error = error.offline && store.run ? null : error;
  }
  if (ticket !== latestRefresh) return;
  update(changes);
  // A large run is fetched less often, so that watching takes about a tenth of one core.
  restUntil = performance.now() + Math.min(5000, Math.max(400, 10 * (performance.now() - began)));
  if (embedded) return;
  if (store.run && !following) {
    following = new AbortController();
    followEvents(name, store.run.last_event, following.signal, { onEvent: refreshSoon, connected });
  }
}

function connected(yes) {
  if (yes) refreshSoon(); // a drain may have been killed, which leaves no event
  if (yes === store.offline) update({ offline: !yes });
}

function refreshSoon() {
  behind = true;
  if (refreshTimer || document.hidden) return;
  refreshTimer = setTimeout(async () => {
    behind = false;
    await refresh();
    refreshTimer = null;
    if (behind) refreshSoon();
  }, restUntil - performance.now());
}

async function navigate() {
  const route = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  route.run = embedded ? embedded.overview.name : (route.run ?? store.route.run ?? store.runs[0]?.name);
  if (route.run !== store.route.run) {
    following?.abort();
    following = null;
    Object.assign(store, { run: null, loaded: {}, whole: false, filter: "", only: "" });
  }
  const elsewhere = route.node !== store.route.node;
  update({ route, dialog: null });
  if (elsewhere) scrollTo(0, 0);
  if (route.run === undefined) return;
  await refresh();
  if (elsewhere) document.querySelector("main")?.focus({ preventScroll: true });
}

async function listRuns() {
  try {
    const { runs } = await getJson();
    update({ runs, listed: true });
    if (store.route.run === undefined) await navigate();
    else if (!store.run || store.run.running) refreshSoon(); // clocks move without events
  } catch (error) {
    if (!store.run || !error.offline) update({ error });
  }
}

export async function begin() {
  addEventListener("hashchange", navigate);
  if (embedded) return navigate();
  document.addEventListener("visibilitychange", () => store.run && refreshSoon());
  setInterval(() => document.hidden || listRuns(), 5000);
  await listRuns();
}
