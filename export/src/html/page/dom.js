// Builds elements. Every string becomes a text node, and never markup.

/** @param {string} id */
export const byId = (id) =>
  /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {string} text
 * @param {() => void} onClick
 */
export function button(text, onClick) {
  const made = element("button", "", text);
  made.addEventListener("click", onClick);
  return made;
}

/**
 * A text after a spot of its colour.
 * @param {string} color
 * @param {string} text
 */
export function keyed(color, text) {
  const swatch = element("span", "swatch");
  swatch.style.background = color;
  return element("span", "", swatch, text);
}

/**
 * Fills `bar` with a button for each title, and chooses the first.
 * @param {HTMLElement} bar
 * @param {string[]} titles
 * @param {(position: number) => void} onChoice
 */
export function tabs(bar, titles, onChoice) {
  /** @param {number} chosen */
  const choose = (chosen) => {
    for (const [at, tab] of [...bar.children].entries())
      tab.ariaPressed = String(at === chosen);
    onChoice(chosen);
  };
  bar.append(...titles.map((title, at) => button(title, () => choose(at))));
  choose(0);
}

/**
 * Takes a section, and the link to it, off the page.
 * @param {string} id
 */
export function hideSection(id) {
  byId(id).hidden = true;
  document.querySelector(`nav a[href="#${id}"]`)?.remove();
}

/**
 * A note as a sentence, with what is between backquotes as code.
 * @param {string} text
 */
export function sentence(text) {
  const whole =
    text.charAt(0).toUpperCase() +
    text.slice(1) +
    (text.endsWith(".") ? "" : ".");
  const parts = whole.split(/`([^`]*)`/);
  return parts.map((part, at) => (at % 2 ? element("code", "", part) : part));
}
