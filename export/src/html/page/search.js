// The search box, which highlights names on the canvases and filters the tables.

import { repaint } from "./canvas.js";
import { report } from "./data.js";
import { byId } from "./dom.js";

const searchBox = /** @type {HTMLInputElement} */ (byId("search"));

export const search = {
  /**
   * By name, whether it is wanted. With no search there is none.
   * @type {Uint8Array | undefined}
   */
  matches: undefined,
  /** @type {(() => void)[]} */
  onChange: [],
  /** @type {((isBackward: boolean) => void)[]} */
  onNext: [],
};

/** How opaque a box is that the search does not want. */
export const DIMMED = 0.16;

/** @param {((name: string, id: number) => boolean) | undefined} isWanted */
function want(isWanted) {
  search.matches =
    isWanted &&
    Uint8Array.from(report.names.whole, (name, id) => +isWanted(name, id));
  for (const listener of search.onChange) listener();
  repaint();
}

/**
 * Searches for just this name, and goes to an event that has it.
 * @param {number} wanted
 */
export function searchForName(wanted) {
  searchBox.value = report.names.whole[wanted];
  want((_, id) => id === wanted);
  for (const listener of search.onNext) listener(false);
}

export function startSearch() {
  const update = () => {
    const text = searchBox.value.toLowerCase();
    want(text ? (name) => name.toLowerCase().includes(text) : undefined);
  };
  searchBox.addEventListener("input", update);
  searchBox.addEventListener("keydown", ({ key, shiftKey }) => {
    if (key === "Enter")
      for (const listener of search.onNext) listener(shiftKey);
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== searchBox) {
      event.preventDefault();
      searchBox.focus();
      searchBox.select();
    } else if (event.key === "Escape") {
      searchBox.value = "";
      searchBox.blur();
      update();
    }
  });
}
