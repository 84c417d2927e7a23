// Zooming and panning, by mouse, touch and keyboard.

import { repaint } from "./canvas.js";
import { byId } from "./dom.js";
import { hideTooltip } from "./tooltip.js";
import { fit, pan, runLength, showAll, timeAt, view, zoom } from "./view.js";

/** A press that moves less is a click. */
const DRAG_PIXELS = 4;
/** For so long after the page has scrolled, the wheel goes on scrolling it. */
const SCROLL_MS = 250;
/** By the mode of a wheel's event: pixels, lines or pages. */
const WHEEL_PIXELS = [1, 30, 600];

let lastScroll = -Infinity;
/** Where the pointer is over a canvas, from 0 at the left to 1. */
let pointerPlace = 0.5;

/** @type {Record<string, () => void>} */
const KEYS = {
  w: () => zoom(0.7, pointerPlace),
  s: () => zoom(1 / 0.7, pointerPlace),
  a: () => pan(-0.15),
  d: () => pan(0.15),
  0: showAll,
};
/** @type {Record<string, string>} */
const SAME_KEYS = {
  "+": "w",
  "=": "w",
  "-": "s",
  arrowleft: "a",
  arrowright: "d",
};

export function followControls() {
  document.addEventListener("scroll", ({ timeStamp }) => {
    lastScroll = timeStamp;
    hideTooltip();
  });
  document.addEventListener("keydown", (event) => {
    const { key, target, ctrlKey, metaKey, altKey, defaultPrevented } = event;
    const act = KEYS[SAME_KEYS[key.toLowerCase()] ?? key.toLowerCase()];
    // The arrows also scroll a wide table.
    const isOurs = key.startsWith("Arrow")
      ? target === byId("tracks")
      : target !== byId("search");
    if (!act || !isOurs || ctrlKey || metaKey || altKey || defaultPrevented)
      return;
    event.preventDefault();
    hideTooltip();
    act();
  });
  byId("zoom-in").addEventListener("click", () => zoom(0.5));
  byId("zoom-out").addEventListener("click", () => zoom(2));
  byId("zoom-reset").addEventListener("click", showAll);
}

/**
 * @param {HTMLElement} canvas One that follows the time axis.
 * @param {(event: PointerEvent) => void} [onClick]
 */
export function followPointer(canvas, onClick) {
  canvas.addEventListener(
    "wheel",
    (event) => turnWheel(event, canvas.clientWidth),
    {
      passive: false,
    },
  );
  /** @type {{first: PointerEvent, last: PointerEvent, hasMoved: boolean} | undefined} */
  let press;
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    press = { first: event, last: event, hasMoved: false };
  });
  canvas.addEventListener("pointermove", (event) => {
    const { left, width } = canvas.getBoundingClientRect();
    pointerPlace = (event.clientX - left) / width;
    if (!press) return;
    const { first, last } = press;
    press.hasMoved ||=
      Math.hypot(event.clientX - first.clientX, event.clientY - first.clientY) >
      DRAG_PIXELS;
    if (!press.hasMoved) return;
    press.last = event;
    if (first.shiftKey) {
      view.brush = [
        timeAt(first.clientX - left, width),
        timeAt(event.clientX - left, width),
      ];
      repaint();
    } else {
      canvas.closest("#scroller")?.scrollBy(0, last.clientY - event.clientY);
      pan((last.clientX - event.clientX) / width);
    }
  });
  canvas.addEventListener("pointerup", (event) => {
    if (view.brush) fit(Math.min(...view.brush), Math.max(...view.brush), 0);
    else if (press && !press.hasMoved) onClick?.(event);
  });
  canvas.addEventListener("lostpointercapture", () => {
    press = undefined;
    view.brush = undefined;
    repaint();
  });
  canvas.addEventListener("pointerleave", () => {
    pointerPlace = 0.5;
  });
}

/**
 * @param {WheelEvent} event
 * @param {number} width
 */
function turnWheel(event, width) {
  const [x, y] = [event.deltaX, event.deltaY].map(
    (delta) => delta * WHEEL_PIXELS[event.deltaMode],
  );
  const isSideways = event.shiftKey || Math.abs(x) > Math.abs(y);
  const isScrolling =
    event.timeStamp - lastScroll < SCROLL_MS ||
    (y > 0 && view.span === runLength);
  if (isScrolling && !isSideways && !event.ctrlKey) return;
  event.preventDefault();
  hideTooltip();
  if (isSideways) pan((x || y) / width);
  // A pinch comes as small steps of a wheel, with Ctrl.
  else
    zoom(
      Math.exp(Math.min(Math.max(y * (event.ctrlKey ? 0.01 : 0.003), -1), 1)),
      event.offsetX / width,
    );
}
