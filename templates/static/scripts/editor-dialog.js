// What floats above the editor: the dialog, with a list to choose from or the changes to save, and a node's menu.

import { all, around, one } from "./dom.js";
import { stepOf } from "./editor-panel.js";
import { part } from "./editor-session.js";
import { isResting } from "./presses.js";

export const dialog = /** @type {HTMLDialogElement} */ (part("dialog"));
const menu = part("node-menu");

/** @param {string} markup */
export function showDialog(markup) {
  dialog.innerHTML = markup;
  dialog.showModal();
  if (one("#filter")) filter("");
}

const options = () => all("[role=option]:not([hidden])", dialog);

/** @param {HTMLElement | null | undefined} option */
function point(option) {
  for (const other of all("[aria-selected]", dialog)) other.removeAttribute("aria-selected");
  option?.setAttribute("aria-selected", "true");
  option?.scrollIntoView({ block: "nearest" });
  one("#filter")?.setAttribute("aria-activedescendant", option?.id ?? "");
}

/** @param {string} typed */
function filter(typed) {
  const wanted = typed.trim().toLowerCase();
  const known = all("[data-label]", dialog);
  /** @param {HTMLElement} option */
  const label = (option) => option.dataset.label?.toLowerCase() ?? "";
  for (const option of known) option.hidden = !option.textContent?.toLowerCase().includes(wanted);
  const exact = known.find((option) => label(option) === wanted);
  one("#option-other")?.toggleAttribute("hidden", !wanted || exact !== undefined);
  one("#option-other b")?.replaceChildren(typed.trim());
  point(exact ?? known.find((option) => label(option).startsWith(wanted)) ?? one("#option-other") ?? options()[0]);
}

/**
 * The item that an arrow key moves to.
 * @param {KeyboardEvent} event
 * @param {HTMLElement[]} items
 * @param {Element | null} current
 */
function arrowed(event, items, current) {
  const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!by) return undefined;
  event.preventDefault();
  return items.at((items.findIndex((item) => item === current) + by) % items.length);
}

/**
 * @param {HTMLElement} node Its data says which items apply.
 * @param {Element} beside
 */
export function showMenu(node, beside) {
  for (const item of all("[data-needs]", menu)) item.hidden = !((item.dataset.needs ?? "") in node.dataset);
  menu.showPopover();
  const { right, bottom } = beside.getBoundingClientRect();
  menu.style.left = `${Math.min(right - 28, innerWidth - menu.offsetWidth - 8)}px`;
  menu.style.top = `${Math.min(bottom + 4, innerHeight - menu.offsetHeight - 8)}px`;
  one("button:not([hidden])", menu)?.focus();
}

/** @param {(step: import("./editor-session.js").Step) => void} chosen */
export function watchDialogs(chosen) {
  /** @param {HTMLElement | null} option */
  const choose = (option) => {
    if (!option) return;
    dialog.close();
    chosen(stepOf(option, option.id === "option-other" ? (one("b", option)?.textContent ?? "") : undefined));
  };
  // However late it opened, a click beside it closes it only once it has been seen.
  dialog.addEventListener("pointerdown", () => dialog.setAttribute("closedby", isResting() ? "closerequest" : "any"));
  dialog.addEventListener("input", ({ target }) => target instanceof HTMLInputElement && filter(target.value));
  dialog.addEventListener("click", (event) => choose(around(event, "[role=option]")));
  dialog.addEventListener("keydown", (event) => {
    if (!around(event, "#filter")) return;
    const current = one("[aria-selected]", dialog);
    const next = arrowed(event, options(), current);
    if (next) point(next);
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    choose(current);
  });
  menu.addEventListener("keydown", (event) => arrowed(event, all("button:not([hidden])", menu), document.activeElement)?.focus());
}
