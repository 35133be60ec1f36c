// Typed look-ups.

/**
 * @param {string} selector
 * @param {ParentNode} root
 * @returns {HTMLElement | null}
 */
export const one = (selector, root = document) => root.querySelector(selector);

/**
 * @param {string} selector
 * @param {ParentNode} root
 * @returns {HTMLElement[]}
 */
export const all = (selector, root = document) => [.../** @type {NodeListOf<HTMLElement>} */ (root.querySelectorAll(selector))];

/**
 * The nearest match at or above an event's target.
 * @param {Event} event
 * @param {string} selector
 * @returns {HTMLElement | null}
 */
export const around = (event, selector) => (event.target instanceof Element ? event.target.closest(selector) : null);

export const FIELD = "input, textarea, select";

const READING_MS_A_LETTER = 70;

/** @param {string} text It stays until there is something else to say. */
export const warn = (text) => one("#toast")?.replaceChildren(Object.assign(document.createElement("p"), { className: "toast warn", textContent: text }));

/** @param {string} text A long one stays for longer. */
export function toast(text) {
  const shown = Object.assign(document.createElement("p"), { className: "toast passing", textContent: text });
  shown.style.animationDuration = `max(4s, ${text.length * READING_MS_A_LETTER}ms)`;
  one("#toast")?.replaceChildren(shown);
}
