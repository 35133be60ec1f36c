// Keyboard triage. An element takes part by naming its key in `data-key-press`.

import { FIELD, all, around, one } from "./dom.js";
import { busy, visit } from "./page.js";

/** @param {HTMLElement[]} rows */
const openAmong = (rows) => rows.findIndex((row) => row.hasAttribute("aria-current"));

/**
 * Shows the next or previous page of the list, and gives the row that follows there.
 * @param {1 | -1} step
 */
async function turnPage(step) {
  const link = one(`#rows [rel=${step > 0 ? "next" : "prev"}]`);
  if (!(link instanceof HTMLAnchorElement) || busy()) return undefined;
  await visit(location.pathname + link.search);
  const rows = all("a.row");
  // Pages overlap once tasks have left the list.
  const current = openAmong(rows);
  return current < 0 ? rows.at(step > 0 ? 0 : -1) : rows[current + step];
}

/** @param {1 | -1} step */
async function move(step) {
  const rows = all("a.row");
  const focused = rows.findIndex((row) => row === document.activeElement);
  const current = busy() && focused >= 0 ? focused : openAmong(rows);
  const next = rows[current < 0 ? 0 : current + step] ?? (await turnPage(step));
  next?.focus();
  next?.click();
}

/** @param {KeyboardEvent} event */
function press(event) {
  const typing = around(event, FIELD);
  if (event.key === "Escape") {
    typing?.blur();
    for (const menu of all("details.menu[open]")) menu.removeAttribute("open");
    return;
  }
  if (typing || event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  const key = event.key.toLowerCase();
  if (key !== "?" && one(":popover-open, details.menu[open]")) return;
  if (key === "j" || key === "k") return void move(key === "j" ? 1 : -1);

  const target = one(`[data-key-press="${CSS.escape(key)}"]`);
  // A held key must not go on to decide the next task.
  if (event.repeat && (target || around(event, "button"))) return event.preventDefault();
  if (!target || busy()) return;
  event.preventDefault();
  if (target.matches("input[type=search]")) return target.focus();
  target.click();
  if (target.matches("[type=radio]")) target.closest("form")?.querySelector("textarea")?.focus();
}

export function watchKeys() {
  document.addEventListener("keydown", press);
}
