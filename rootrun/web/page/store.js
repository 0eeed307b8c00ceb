// The page's data and current route, and the code that keeps both up to date.

import { recall, remember } from "./saved.js";
import { embedded, followEvents, getJson, load } from "./source.js";

export const store = {
  route: {}, runs: [], listed: false, run: null, loaded: {}, error: null, offline: false, dialog: null,
  asRead: null, // the node on the screen, as it was when its question was first shown
  opened: null, // likewise, the commit on the screen
  refusal: null, editing: null, allLines: false, zoom: null, whole: false, stretch: 1, draw: () => {},
};

export function update(changes) {
  Object.assign(store, changes);
  store.draw();
}

export const link = (place = {}) => `#${new URLSearchParams({ run: store.route.run, ...place })}`;
export const canAct = () => !embedded && !store.run.problem;

// Changes the address without adding to the history, so that Back and a reload find the same view.
export function refineRoute(changes) {
  store.route = Object.fromEntries(Object.entries({ ...store.route, ...changes }).filter(([, value]) => value));
  history.replaceState(history.state, "", link(store.route));
}

// Two repositories may be served on one port in turn, and each may have a run of this name.
export const recallForRun = (run, ...key) => recall(run.name, run.base, ...key);
export const rememberForRun = (value, ...key) => remember(value, store.run.name, store.run.base, ...key);

// Undefined while it loads.
export const loaded = (part, id) => store.loaded[JSON.stringify([part, id])];

// Fetches what the route shows into `next`, which is applied all at once.
async function loadParts(next, { tab, node, part, commit }) {
  const { run } = next, lines = store.allLines ? { lines: 100000 } : {};
  const get = async (name, id, query) => (next.loaded[JSON.stringify([name, id])] = await load(run.name, name, id, query));
  const getChanges = (since, until) =>
    get("changes", undefined, { since, until, ...lines }).catch(() => {}); // git may have removed the earlier version
  if (node !== undefined) {
    if (run.parents.some(({ id }) => id === node)) return;
    const now = await get("node", node, lines), before = store.asRead;
    if (part === "transcript") await get(part, node);
    if (!before && now?.identity) next.asRead = now;
    if (before?.work && now?.work && before.fingerprint !== now.fingerprint) await getChanges(before.work, now.work);
  } else if (tab === "review") {
    const { commits } = await get("commits"), marks = recallForRun(run, "read") ?? {};
    const unread = commits.find(({ key, identity }) => marks[key]?.identity !== identity);
    const shown = commit === undefined ? (unread ?? commits[0]) : commits.find(({ key }) => key === commit);
    if (!shown) return;
    next.commit = shown.key;
    if (store.opened?.key !== shown.key) next.opened = shown;
    await get("commit", shown.commit, lines);
    if (marks[shown.key] && marks[shown.key].identity !== shown.identity) await getChanges(marks[shown.key].commit, shown.commit);
  } else if (["timeline", "council", "report"].includes(tab)) await get(tab);
}

let following = null, latestRefresh = 0, refreshTimer = null, restUntil = 0, behind = false;

export async function refresh() {
  const ticket = ++latestRefresh, began = performance.now(), name = store.route.run;
  let next = { error: null, loaded: {} };
  try {
    next.run = await load(name, "overview");
    await loadParts(next, store.route);
  } catch (error) {
    next = error.offline && store.run ? {} : { run: next.run ?? store.run, loaded: {}, error };
  }
  if (ticket !== latestRefresh) return;
  const { commit, ...changes } = next;
  if (commit) refineRoute({ commit });
  update(changes);
  arrive();
  // A large run is fetched less often, so that watching takes about a tenth of one core.
  restUntil = performance.now() + Math.min(5000, Math.max(400, 10 * (performance.now() - began)));
  if (!embedded && store.run && !following) {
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

// The browser restores a position before the data has arrived, so each history entry's is kept here.
const positions = new Map(), SCROLLERS = "html, .canvas, .timeline, .scroller, .commits";
let entry = null, arrival = null;

function leave() {
  const scrolled = [...document.querySelectorAll(SCROLLERS)].map((box) => [box.scrollLeft, box.scrollTop]);
  positions.set(entry, { scrolled, focused: document.activeElement?.getAttribute("href") });
}

function arrive() {
  if (!arrival) return;
  const { scrolled, focused, elsewhere } = arrival;
  arrival = null;
  if (scrolled) document.querySelectorAll(SCROLLERS).forEach((box, n) => scrolled[n] && box.scrollTo(...scrolled[n]));
  const start = document.querySelector(".commit-head h2") ?? document.querySelector("main");
  const target = [...document.querySelectorAll("main a")].find((a) => a.getAttribute("href") === focused) ?? (elsewhere && start);
  if (target) target.focus({ preventScroll: true });
  if (elsewhere && !scrolled && start.getBoundingClientRect().top < 0) (start.closest(".review") ?? document.body).scrollIntoView();
}

async function navigate() {
  const route = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  route.run = embedded ? embedded.overview.name : (route.run ?? store.route.run ?? store.runs[0]?.name);
  if (route.run === undefined) return;
  leave();
  entry = history.state ?? Math.random();
  history.replaceState(entry, "", `#${new URLSearchParams(route)}`);
  if (route.run !== store.route.run) {
    following?.abort();
    following = null;
    Object.assign(store, { run: null, whole: false });
  }
  const otherNode = route.run !== store.route.run || route.node !== store.route.node;
  const elsewhere = otherNode || route.commit !== store.route.commit;
  if (otherNode) Object.assign(store, { loaded: {}, asRead: null });
  if (elsewhere) Object.assign(store, { editing: null, allLines: false, opened: null, refusal: null });
  arrival = { ...positions.get(entry), elsewhere };
  update({ route, dialog: null, error: null });
  if (otherNode) scrollTo(0, 0);
  await refresh();
}

async function listRuns() {
  try {
    const { runs } = await getJson([]);
    update({ runs, listed: true });
    if (store.route.run === undefined) await navigate();
    else if (!store.run || store.run.running || store.asRead) refreshSoon(); // clocks and worktrees change without events
  } catch (error) {
    if (!store.run || !error.offline) update({ error });
  }
}

export async function begin() {
  history.scrollRestoration = "manual";
  addEventListener("hashchange", navigate);
  addEventListener("storage", store.draw);
  if (embedded) return navigate();
  document.addEventListener("visibilitychange", () => store.run && refreshSoon());
  addEventListener("focus", () => store.run && refreshSoon());
  setInterval(() => document.hidden || listRuns(), 5000);
  await listRuns();
}
