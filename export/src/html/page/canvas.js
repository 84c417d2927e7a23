// Keeps the canvases sharp, and paints them at most once a frame.

import { BOX_TEXT } from "./colors.js";

/** @typedef {CanvasRenderingContext2D} Pen */

const QUALIFIERS = /^(void )?((\w+|\(anonymous namespace\))::)*/;
const PARAMETERS = /(?<=\S)\([^()]*\)$/;

/** @type {(() => void)[]} */
const painters = [];
let isScheduled = false;

export function repaint() {
  if (isScheduled) return;
  isScheduled = true;
  requestAnimationFrame(() => {
    isScheduled = false;
    for (const paint of painters) paint();
  });
}

/**
 * Has `paint` fill a cleared canvas whenever anything changes. It counts in CSS pixels.
 * @param {HTMLElement} target
 * @param {(pen: Pen, width: number, height: number) => void} paint
 */
export function keepPainted(target, paint) {
  const canvas = /** @type {HTMLCanvasElement} */ (target);
  const pen = /** @type {Pen} */ (canvas.getContext("2d"));
  const font = `11px ${getComputedStyle(document.body).fontFamily}`;
  let isInSight = true;
  painters.push(() => {
    const { clientWidth: width, clientHeight: height } = canvas;
    if (!isInSight || !width) return;
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font, textBaseline: "middle" });
    paint(pen, width, height);
  });
  new ResizeObserver(repaint).observe(canvas);
  const onSight = /** @type {IntersectionObserverCallback} */ (entries) => {
    isInSight = entries[entries.length - 1].isIntersecting;
    repaint();
  };
  new IntersectionObserver(onSight, { rootMargin: "100%" }).observe(canvas);
}

/**
 * Writes as much of a name as fits into a box. Its namespaces and parameters
 * go first.
 * @param {Pen} pen
 * @param {string} name
 * @param {number} left
 * @param {number} middle
 * @param {number} width
 */
export function writeInBox(pen, name, left, middle, width) {
  const room = width - 7;
  if (room < 20) return;
  const fits = pen.measureText(name).width <= room;
  const text = fits
    ? name
    : name.replace(QUALIFIERS, "").replace(PARAMETERS, "");
  const needed = pen.measureText(text).width;
  const kept = Math.floor((text.length * (room - 9)) / needed);
  pen.fillStyle = BOX_TEXT;
  pen.fillText(
    needed <= room ? text : `${text.slice(0, kept)}…`,
    left + 4,
    middle + 0.5,
    room,
  );
}
