// Which nodes to draw, and where. dagre lays out each connected part, and the parts are packed in rows.

import { isBusy } from "./parts.js";

export const CARD = { width: 220, height: 88 };
export const NEARBY = 24;
const GAP = 20;

// For a large graph: the nodes where something is happening, and the nodes that are closest to them.
export function nearby(nodes, focus) {
  const relatives = new Map(nodes.map((node) => [node.id, [...node.deps]]));
  for (const node of nodes) for (const dep of node.deps) relatives.get(dep).push(node.id);
  const ids = (test) => nodes.filter(test).map((node) => node.id);
  const lively = [...ids((node) => node.state === "escalated").slice(0, 4), ...ids(isBusy), ...ids((node) => node.state === "waiting")];
  const next = ids((node) => !["landed", "skipped"].includes(node.state));
  const found = new Set(relatives.has(focus) ? [focus] : lively.slice(0, NEARBY));
  const spare = relatives.has(focus) ? [] : next.length ? next : nodes.map((node) => node.id).reverse();
  const queue = [...found];
  while (found.size < NEARBY && (queue.length || spare.length)) {
    for (const id of queue.length ? relatives.get(queue.shift()) : [spare.shift()])
      if (found.size < NEARBY && !found.has(id)) queue.push(id), found.add(id);
  }
  return found;
}

function connectedParts(nodes) {
  // Numbers stand for ids, since dagre keeps its nodes in plain objects.
  const whole = new dagre.graphlib.Graph(), number = new Map(nodes.map((node, n) => [node.id, String(n)]));
  for (const n of number.values()) whole.setNode(n);
  for (const node of nodes) for (const dep of node.deps) if (number.has(dep)) whole.setEdge(number.get(dep), number.get(node.id));
  return dagre.graphlib.alg.components(whole).sort((a, b) => b.length - a.length).map((members) => {
    const part = new dagre.graphlib.Graph();
    for (const n of members.sort((a, b) => a - b)) part.setNode(n, { ...CARD, id: nodes[n].id });
    for (const n of members) for (const edge of whole.outEdges(n)) part.setEdge(edge.v, edge.w, {});
    return part;
  });
}

export function layOut(nodes, room, downward) {
  const places = new Map(), edges = [];
  let left = 0, top = 0, width = 0, height = 0;
  for (const part of connectedParts(nodes)) {
    dagre.layout(part.setGraph({ rankdir: downward ? "TB" : "LR", nodesep: 16, edgesep: 10, ranksep: downward ? 36 : 56 }));
    const size = part.graph();
    if (left && left + size.width > Math.max(room, width)) [left, top] = [0, height + GAP];
    for (const n of part.nodes()) {
      const { id, x, y } = part.node(n);
      places.set(id, { left: left + x - CARD.width / 2, top: top + y - CARD.height / 2 });
    }
    for (const edge of part.edges()) {
      const [from, to] = [part.node(edge.v), part.node(edge.w)];
      const side = (node, sign) => downward ? { x: node.x, y: node.y + (sign * CARD.height) / 2 } : { x: node.x + (sign * CARD.width) / 2, y: node.y };
      // dagre's points alternate between gaps and ranks. The edge runs straight through each rank that it skips.
      const skipped = part.edge(edge).points.slice(1, -1).filter((_, n) => n % 2);
      const points = [side(from, 1), ...skipped.flatMap((point) => [side(point, -1), side(point, 1)]), side(to, -1)];
      edges.push({ from: from.id, to: to.id, path: curve(points.map(({ x, y }) => [left + x, top + y]), downward) });
    }
    [width, height] = [Math.max(width, left + size.width), Math.max(height, top + size.height)];
    left += size.width + GAP;
  }
  return { places, edges, width, height };
}

const curve = (points, downward) =>
  points.map(([x, y], n) => {
    if (!n) return `M${x} ${y}`;
    const [x0, y0] = points[n - 1], [mx, my] = [(x0 + x) / 2, (y0 + y) / 2];
    return downward ? `C${x0} ${my} ${x} ${my} ${x} ${y}` : `C${mx} ${y0} ${mx} ${y} ${x} ${y}`;
  }).join("");
