// Keyboard triage. An element takes part by naming its key in `data-key-press`.

import { all, around, one } from "./dom.js";
import { busy } from "./page.js";

/** @param {1 | -1} step */
function move(step) {
  const rows = all("a.row");
  const focused = rows.findIndex((row) => row === document.activeElement);
  const current = busy() && focused >= 0 ? focused : rows.findIndex((row) => row.hasAttribute("aria-current"));
  const next = rows[current < 0 ? 0 : current + step];
  next?.focus();
  next?.click();
}

/** @param {KeyboardEvent} event */
function press(event) {
  const typing = around(event, "input:not([type=radio], [type=checkbox]), textarea, select, [contenteditable]");
  if (event.key === "Escape") {
    typing?.blur();
    for (const menu of all("details.menu[open]")) menu.removeAttribute("open");
    return;
  }
  if (typing || event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  const key = event.key.toLowerCase();
  if (key !== "?" && one("#help:popover-open")) return;
  if (key === "j" || key === "k") return move(key === "j" ? 1 : -1);

  const target = one(`[data-key-press="${CSS.escape(key)}"]`);
  // A held key must not go on to decide the next task.
  if (event.repeat && (target || around(event, "button"))) return event.preventDefault();
  if (!target || busy() || target.closest("[inert]")) return;
  event.preventDefault();
  if (target.matches("input[type=search]")) return target.focus();
  target.click();
  if (target.matches("[type=radio]")) target.closest("form")?.querySelector("textarea")?.focus();
}

export function watchKeys() {
  document.addEventListener("keydown", press);
}
