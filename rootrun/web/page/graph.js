// The graph. A large one is shown as a map with a square for each node, above a drawing of the nearby nodes.

import { CARD, NEARBY, layOut, nearby } from "./layout.js";
import { Component, STATES, badge, choice, el, empty, h, isBusy, shortened, withCode } from "./parts.js";
import { link, store, update } from "./store.js";

const LARGE = 40;
const LEGIBLE = 0.8; // the smallest zoom, unless the person chooses a smaller one
const MAX_DRAWN = { nodes: 1000, edges: 1500 }; // beyond this, dagre would freeze the page for many seconds
const SETTLE_MS = 8000; // a drawing stays this long, so that it can be read

const nodeCard = (node, place, focused) =>
  h("a", {
    key: node.id, class: `card is-${node.state} ${focused ? "focus" : ""} ${node.members ? "parent" : ""}`, href: link({ node: node.id }), "data-node": node.id,
    title: [node.id, node.intent, node.reason].filter(Boolean).join("\n"), style: { ...CARD, ...place },
  },
    el("span", "card-head", el("strong", "", shortened(node.id)), badge(node.state)),
    el("span", "card-text", withCode(node.reason || node.intent)),
    el("span", "card-foot", node.members ? `holds ${node.members.join(", ")}` : [node.begun && `${node.shown.seconds} working`, node.shown.spent].filter(Boolean).join(" · ")));

// A parent is complete when its last members are, so it is drawn after them.
const parentCards = ({ nodes, parents }) =>
  parents.map((parent) => {
    const members = new Set(parent.members), needed = new Set(nodes.filter(({ id }) => members.has(id)).flatMap(({ deps }) => deps));
    return { ...parent, deps: parent.members.filter((id) => !needed.has(id)) };
  });

function legend(nodes) {
  const counts = Object.keys(STATES).map((state) => [state, nodes.filter((node) => node.state === state).length]);
  return el("p", "legend", counts.map(([state, count]) => count > 0 && el("span", `is-${state}`, h("i"), `${count} ${state}`)));
}

export class GraphView extends Component {
  shown(nodes) {
    if (nodes.length <= LARGE || store.whole) return nodes;
    const { focus } = store.route, strayed = nodes.some((node) => isBusy(node) && !this.near?.has(node.id));
    const finished = this.wasRunning && !store.run.running;
    if (!this.near || focus !== this.focus || finished || (!focus && strayed && Date.now() > this.picked + SETTLE_MS))
      Object.assign(this, { near: nearby(nodes, focus), focus, picked: Date.now() });
    this.wasRunning = store.run.running;
    return nodes.filter((node) => this.near.has(node.id));
  }

  // Each new drawing is scrolled to the focused node, or else to one that is escalated or working.
  componentDidUpdate() {
    const canvas = this.base.querySelector(".canvas");
    if (!canvas || this.scrolled === `${this.shape}${store.zoom}`) return;
    this.scrolled = `${this.shape}${store.zoom}`;
    const card = [".focus", ".is-escalated", ".is-gating, .is-reviewing, .is-active"].map((kind) => canvas.querySelector(`.card:is(${kind})`)).find(Boolean);
    if (!card) return;
    const [inner, outer] = [card.getBoundingClientRect(), canvas.getBoundingClientRect()];
    canvas.scrollBy(inner.x - outer.x - (outer.width - inner.width) / 2, inner.y - outer.y - (outer.height - inner.height) / 2);
  }

  componentDidMount() {
    this.componentDidUpdate();
  }

  render({ run }) {
    const nodes = [...run.nodes, ...parentCards(run)];
    if (!nodes.length) return empty("No node has started");
    const shown = this.shown(nodes), room = Math.min(innerWidth, 1400) - (innerWidth < 720 ? 60 : 114), downward = innerWidth < 720;
    const shape = JSON.stringify([shown.map((node) => [node.id, node.deps]), downward, Math.floor(room / CARD.width)]);
    if (shape !== this.shape) Object.assign(this, { shape, layout: layOut(shown, room, downward) });
    const { places, edges, width, height } = this.layout, states = new Map(shown.map((node) => [node.id, node.state]));
    const fit = Math.min(1, room / width), wish = store.zoom ?? (fit < LEGIBLE ? LEGIBLE : 0);
    const zoom = Math.max(wish, fit), large = nodes.length > LARGE;
    const drawable = nodes.length <= MAX_DRAWN.nodes && nodes.flatMap((node) => node.deps).length <= MAX_DRAWN.edges;
    return el("div", "",
      el("div", "toolbar", legend(run.nodes),
        large && drawable && choice("Nodes drawn", [[false, `${NEARBY} nearby`], [true, `All ${nodes.length}`]], store.whole, (whole) => update({ whole })),
        fit < 1 && choice("Zoom", [[0, "Fit"], [LEGIBLE, "80%"], [1, "100%"]], wish, (zoom) => update({ zoom }))),
      // Keyboard users reach these nodes through the Nodes tab.
      large && h("div", { class: "map", "aria-hidden": true }, nodes.map((node) =>
        h("a", {
          key: node.id, class: `is-${node.state} ${!store.whole && states.has(node.id) ? "drawn" : ""}`, tabIndex: -1,
          href: link(node.id === store.route.focus ? {} : { focus: node.id }), title: `${node.id}: ${node.state}\n${node.reason || node.intent}`,
        }))),
      h("div", { class: "canvas" },
        h("div", { class: `drawing ${zoom < 0.4 ? "far" : ""}`, style: { width, height, zoom: String(zoom) } },
          h("svg", { width, height, "aria-hidden": true }, edges.map((edge) =>
            h("path", { d: edge.path, class: states.get(edge.from) === "landed" ? "met" : "" }))),
          shown.map((node) => nodeCard(node, places.get(node.id), node.id === store.route.focus)))));
  }
}
