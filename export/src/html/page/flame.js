// The flame graphs, with callers above their callees.

import { keepPainted, repaint, writeInBox } from "./canvas.js";
import { fillOf } from "./colors.js";
import { KINDS, report, shortName, wholeName } from "./data.js";
import { byId, tabs } from "./dom.js";
import { grouped, quantity, share } from "./format.js";
import { DIMMED, search } from "./search.js";
import { offerTooltip } from "./tooltip.js";

const LEVEL_HEIGHT = 20;

/**
 * @typedef {object} Frame
 * @property {number} depth
 * @property {number} name The root has -1.
 * @property {number} kind
 * @property {number} start The weight of all that is to its left.
 * @property {number} weight
 * @property {Frame | undefined} parent
 * @property {Frame[]} children
 */

/**
 * The root first.
 * @param {import("./data.js").Graph} graph
 */
function framesOf({ total, boxes }) {
  /** @type {Frame[]} */
  const frames = [
    {
      depth: 0,
      name: -1,
      kind: KINDS.indexOf("Range"),
      start: 0,
      weight: total,
      parent: undefined,
      children: [],
    },
  ];
  const open = [frames[0]];
  for (const [depth, name, kind, weight] of boxes) {
    const parent = open[depth - 1];
    const before = parent.children.at(-1);
    const start = before ? before.start + before.weight : parent.start;
    open[depth] = { depth, name, kind, start, weight, parent, children: [] };
    parent.children.push(open[depth]);
    frames.push(open[depth]);
  }
  return frames;
}

/** @type {Record<string, (frame: Frame, siblings: Frame[]) => Frame | undefined>} */
const MOVES = {
  ArrowUp: (frame) => frame.parent,
  ArrowDown: (frame) => frame.children[0],
  ArrowLeft: (frame, siblings) => siblings[siblings.indexOf(frame) - 1],
  ArrowRight: (frame, siblings) => siblings[siblings.indexOf(frame) + 1],
};

export function showFlameGraphs() {
  const canvas = byId("flames");
  let graph = report.graphs[0];
  let frames = framesOf(graph);
  let focus = frames[0];
  /** @param {Frame | undefined} frame */
  const focusOn = (frame) => {
    focus = frame ?? focus;
    repaint();
  };
  /** @param {MouseEvent} event */
  const frameUnder = ({ offsetX, offsetY }) => {
    const place = focus.start + (offsetX / canvas.clientWidth) * focus.weight;
    const level = Math.floor(offsetY / LEVEL_HEIGHT);
    return frames.find(
      ({ depth, start, weight }) =>
        depth === level && start <= place && place < start + weight,
    );
  };

  tabs(
    byId("flame-tabs"),
    report.graphs.map((it) => it.title),
    (position) => {
      graph = report.graphs[position];
      frames = framesOf(graph);
      const omitted = graph.left_out
        ? ` The ${grouped(graph.left_out)} lightest or deepest boxes are not drawn.`
        : "";
      byId("flame-caption").textContent =
        `${graph.caption}${omitted} A click zooms.`;
      canvas.style.height = `${(Math.max(...frames.map((it) => it.depth)) + 1) * LEVEL_HEIGHT}px`;
      focusOn(frames[0]);
    },
  );
  keepPainted(canvas, (pen, width) => {
    const scale = width / focus.weight;
    for (const { depth, name, kind, start, weight } of frames) {
      const left = Math.max((start - focus.start) * scale, 0);
      const length =
        Math.min((start + weight - focus.start) * scale, width) - left;
      if (length < 0.25) continue;
      const isWanted = search.matches ? search.matches[name] : true;
      pen.globalAlpha = isWanted ? (depth < focus.depth ? 0.6 : 1) : DIMMED;
      pen.fillStyle = fillOf(kind, Math.max(name, 0));
      pen.fillRect(
        left,
        depth * LEVEL_HEIGHT,
        length > 3 ? length - 1 : length,
        LEVEL_HEIGHT - 1,
      );
      const text =
        name < 0 ? `All, ${quantity(graph.unit, weight)}` : shortName(name);
      pen.globalAlpha = isWanted ? 1 : 2 * DIMMED;
      writeInBox(pen, text, left, (depth + 0.5) * LEVEL_HEIGHT - 0.5, length);
    }
  });
  offerTooltip(canvas, (event) => {
    const frame = frameUnder(event);
    if (!frame) return undefined;
    const own = frame.children.reduce(
      (left, child) => left - child.weight,
      frame.weight,
    );
    /** @param {number} weight */
    const told = (weight) =>
      `${quantity(graph.unit, weight)}, ${share(weight, graph.total)} of all`;
    return {
      title: wholeName(frame.name) ?? "All",
      facts: [
        ["Total", told(frame.weight)],
        ["Self", told(own)],
      ],
    };
  });
  canvas.addEventListener("click", (event) => focusOn(frameUnder(event)));
  canvas.addEventListener("keydown", (event) => {
    if (!(event.key in MOVES)) return;
    event.preventDefault();
    focusOn(MOVES[event.key](focus, focus.parent?.children ?? []));
  });
  byId("flame-reset").addEventListener("click", () => focusOn(frames[0]));
}
