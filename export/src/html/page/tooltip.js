// The box that follows the pointer.

import { byId, element } from "./dom.js";

/** @typedef {{title: string, facts: [Node | string, string][]}} Details */

/** @param {Details} details */
export function detailNodes({ title, facts }) {
  const pairs = facts.flatMap(([term, value]) => [
    element("dt", "", term),
    element("dd", "", value),
  ]);
  return [
    element("div", "whole-name", title),
    ...(facts.length ? [element("dl", "", ...pairs)] : []),
  ];
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}

/**
 * Shows what `describe` says of the place under the pointer, while no button is held.
 * @param {HTMLElement} target
 * @param {(event: PointerEvent) => Details | undefined} describe
 */
export function offerTooltip(target, describe) {
  const tooltip = byId("tooltip");
  target.addEventListener("pointerleave", hideTooltip);
  target.addEventListener("pointermove", (event) => {
    const details = event.buttons ? undefined : describe(event);
    tooltip.hidden = !details;
    if (!details) return;
    tooltip.replaceChildren(...detailNodes(details));
    // Near the right edge it would wrap before it is measured.
    tooltip.style.left = "0";
    const { clientX: x, clientY: y } = event;
    const { offsetWidth: width, offsetHeight: height } = tooltip;
    const room = document.documentElement.clientWidth - width - 8;
    const top = y + height + 24 > innerHeight ? y - height - 12 : y + 16;
    tooltip.style.left = `${Math.max(Math.min(x + 14, room), 0)}px`;
    tooltip.style.top = `${Math.max(top, 0)}px`;
  });
}
